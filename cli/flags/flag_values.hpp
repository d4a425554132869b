#pragma once

#include <spdlog/common.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/process/logging.hpp"
#include "common/base/error.hpp"
#include "common/base/time.hpp"
#include "common/net/client/url.hpp"

// How the values of flags are spelt. Letter case matters in none of the units or words, but that M may
// be months. A refusal quotes the value and says what would do; the caller names the flag.
namespace bloomery {

Result<std::uint32_t> parse_count(std::string_view text, std::uint32_t most);  // from 1
Result<std::uint64_t> parse_bytes(std::string_view text);                      // 256MiB, 1.5GB
Result<Duration> parse_duration(std::string_view text);                        // 500ms, 10s
Result<Duration> parse_duration_up_to(std::string_view text, std::chrono::minutes most);
Result<std::uint64_t> parse_whole(std::string_view text);             // 1000000, 1e6, 1,000,000
Result<double> parse_rate(std::string_view text);                     // 0.01, 1%
Result<std::uint64_t> parse_seconds(std::string_view text);           // 90, 15min, 7d
Result<std::optional<Duration>> parse_period(std::string_view text);  // 24h, 7d, never
Result<bool> parse_switch(std::string_view text);
Result<spdlog::level::level_enum> parse_log_level(std::string_view text);
Result<LogFormat> parse_log_format(std::string_view text);
Result<bool> parse_auto_or_off(std::string_view text);                     // true for auto
Result<std::vector<std::string>> parse_host_names(std::string_view text);  // a,b
Result<ServerUrl> parse_router_url(std::string_view text);

// Whether it is the first of two words.
Result<bool> parse_either(std::string_view text, std::string_view yes, std::string_view no);

// A name for people to read: UTF-8 without control characters.
Result<std::string> parse_label(std::string_view text);

}  // namespace bloomery
