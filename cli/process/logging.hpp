#pragma once

#include <spdlog/common.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace bloomery {

enum class LogFormat : std::uint8_t { text, json };

// One line of UTF-8 with its newline, whatever bytes the message has.
[[nodiscard]] std::string log_line(LogFormat format, std::chrono::system_clock::time_point time,
                                   spdlog::level::level_enum level, std::string_view message);

// Sends the log to stderr. Call it once, before any other thread starts.
void start_logging(spdlog::level::level_enum level, LogFormat format);

// Prints the one-line cause, whatever the log's level, and ends the process. From any thread.
[[noreturn]] void exit_at_once(const std::string& cause);

}  // namespace bloomery
