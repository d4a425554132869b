#include "router/http/json/timestamps.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <string_view>

namespace bloomery::api {
namespace {

namespace chrono = std::chrono;

// A 0 in `shape` stands for any digit.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](char found, char wanted) {
    return wanted == '0' ? found >= '0' && found <= '9' : found == wanted;
  });
}

int digits_at(std::string_view text, std::size_t first, std::size_t count) {
  int number = 0;
  for (const char digit : text.substr(first, count)) number = 10 * number + (digit - '0');
  return number;
}

std::optional<chrono::minutes> parse_offset(std::string_view text) {
  if (text == "Z" || text == "z") return 0min;
  if (!has_shape(text, "+00:00") && !has_shape(text, "-00:00")) return std::nullopt;
  const chrono::hours hours{digits_at(text, 1, 2)};
  const chrono::minutes minutes{digits_at(text, 4, 2)};
  if (hours >= 24h || minutes >= 60min) return std::nullopt;
  return text.front() == '+' ? hours + minutes : -(hours + minutes);
}

}  // namespace

std::string timestamp_text(UnixTime time) {
  time = std::clamp<UnixTime>(time, {}, chrono::sys_days{chrono::year{10000} / 1 / 1} - 1ms);
  const chrono::milliseconds since = time.time_since_epoch();
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(std::time_t{since / 1s}),
                     (since % 1s).count());
}

std::optional<UnixTime> parse_timestamp(const std::string& text) {
  const std::string_view all = text;
  if (all.size() < 20 || !has_shape(all.substr(0, 10), "0000-00-00") || all.find_first_of("Tt ") != 10 ||
      !has_shape(all.substr(11, 8), "00:00:00")) {
    return std::nullopt;
  }
  const auto date = chrono::year{digits_at(all, 0, 4)} / digits_at(all, 5, 2) / digits_at(all, 8, 2);
  const chrono::hours hours{digits_at(all, 11, 2)};
  const chrono::minutes minutes{digits_at(all, 14, 2)};
  const chrono::seconds seconds{digits_at(all, 17, 2)};
  if (!date.ok() || hours >= 24h || minutes >= 60min || seconds > 60s) return std::nullopt;
  UnixTime time = chrono::sys_days{date} + hours + minutes + seconds;

  std::string_view rest = all.substr(19);
  if (rest.starts_with('.')) {
    const std::size_t end = std::min(rest.find_first_not_of("0123456789", 1), rest.size());
    if (end == 1) return std::nullopt;
    const std::string fraction = std::string{rest.substr(1, end - 1)} + "00";
    time += chrono::milliseconds{digits_at(fraction, 0, 3)};
    if (fraction.find_first_not_of('0', 3) != fraction.npos) time += 1ms;
    rest.remove_prefix(end);
  }
  const std::optional<chrono::minutes> offset = parse_offset(rest);
  return offset ? std::optional<UnixTime>{time - *offset} : std::nullopt;
}

}  // namespace bloomery::api
