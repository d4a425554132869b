#include "cli/process/logging.hpp"

#include <fmt/chrono.h>
#include <simdjson.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <cstdio>
#include <cstdlib>

namespace bloomery {
namespace {

LogFormat chosen_format = LogFormat::text;  // NOLINT(*-non-const-global-variables): like the log itself

std::string escaped(std::string_view message, LogFormat format) {
  const bool is_utf8 = simdjson::validate_utf8(message);
  std::string text;
  for (const char letter : message) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte == 0x7f || (byte > 0x7f && !is_utf8)) {
      text += fmt::format("{}{:02x}", format == LogFormat::json ? "\\u00" : "\\x", byte);
      continue;
    }
    if (format == LogFormat::json && (letter == '"' || letter == '\\')) text += '\\';
    text += letter;
  }
  return text;
}

class LineFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& event, spdlog::memory_buf_t& out) override {
    const std::string line =
        log_line(chosen_format, event.time, event.level, {event.payload.data(), event.payload.size()});
    out.append(line.data(), line.data() + line.size());
  }

  [[nodiscard]] std::unique_ptr<formatter> clone() const override {
    return std::make_unique<LineFormatter>();
  }
};

}  // namespace

std::string log_line(LogFormat format, std::chrono::system_clock::time_point time,
                     spdlog::level::level_enum level, std::string_view message) {
  const std::string stamp =
      fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(time)),
                  time.time_since_epoch() / std::chrono::milliseconds{1} % 1000);
  const auto name = spdlog::level::to_string_view(level);
  if (format == LogFormat::text) return fmt::format("{} {} {}\n", stamp, name, escaped(message, format));
  return fmt::format(R"({{"time":"{}","level":"{}","message":"{}"}})", stamp, name,
                     escaped(message, format)) +
         '\n';
}

void start_logging(spdlog::level::level_enum level, LogFormat format) {
  chosen_format = format;
  spdlog::set_default_logger(spdlog::stderr_logger_mt("bloomery"));
  spdlog::set_formatter(std::make_unique<LineFormatter>());
  spdlog::set_level(level);
}

void exit_at_once(const std::string& cause) {
  const std::string line =
      chosen_format == LogFormat::json
          ? log_line(chosen_format, std::chrono::system_clock::now(), spdlog::level::critical, cause)
          : fmt::format("bloomery: {}\n", escaped(cause, chosen_format));
  static_cast<void>(std::fputs(line.c_str(), stderr));
  std::_Exit(EXIT_FAILURE);
}

}  // namespace bloomery
