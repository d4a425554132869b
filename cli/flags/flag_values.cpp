#include "cli/flags/flag_values.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <sstream>
#include <utility>

#include "common/base/limits.hpp"
#include "common/base/quote.hpp"

namespace bloomery {
namespace {

template <class T>
using Word = std::pair<std::string_view, T>;
using Unit = Word<double>;

// A lone letter counts in powers of two, as it does for Docker and the JVM.
constexpr auto byte_units = std::to_array<Unit>({
    {"", 1},
    {"b", 1},  //
    {"k", 0x1p10},
    {"ki", 0x1p10},
    {"kib", 0x1p10},
    {"kb", 1e3},  //
    {"m", 0x1p20},
    {"mi", 0x1p20},
    {"mib", 0x1p20},
    {"mb", 1e6},  //
    {"g", 0x1p30},
    {"gi", 0x1p30},
    {"gib", 0x1p30},
    {"gb", 1e9},  //
    {"t", 0x1p40},
    {"ti", 0x1p40},
    {"tib", 0x1p40},
    {"tb", 1e12},  //
});
constexpr auto microsecond_units =
    std::to_array<Unit>({{"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"min", 60e6}, {"h", 3600e6}});

constexpr auto second_units = std::to_array<Unit>(
    {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}});
constexpr auto rate_units = std::to_array<Unit>({{"", 1}, {"%", 0.01}});
constexpr auto no_unit = std::to_array<Unit>({{"", 1}});

constexpr auto log_levels = std::to_array<Word<spdlog::level::level_enum>>({
    {"debug", spdlog::level::debug},
    {"info", spdlog::level::info},
    {"warn", spdlog::level::warn},
    {"warning", spdlog::level::warn},
    {"error", spdlog::level::err},
    {"off", spdlog::level::off},
});

template <class T>
std::optional<T> look_up(std::span<const Word<T>> words, std::string_view text) {
  const auto is_spelt_alike = [](char lower, unsigned char typed) { return lower == std::tolower(typed); };
  for (const auto& [word, meaning] : words) {
    if (std::ranges::equal(word, text, is_spelt_alike)) return meaning;
  }
  return std::nullopt;
}

std::optional<double> quantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  std::string_view unit{end, text.end()};
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  const std::optional<double> size = look_up(units, unit);
  if (error != std::errc{} || !size || !std::isfinite(number)) return std::nullopt;
  return number * *size;
}

// Below 2^53, a double holds each of them.
std::optional<std::uint64_t> whole(std::optional<double> number) {
  if (!number || *number < 0 || *number >= 0x1p53 || *number != std::floor(*number)) return std::nullopt;
  return static_cast<std::uint64_t>(*number);
}

// Only between groups of three, so that a decimal comma is refused.
std::string without_separators(std::string_view text) {
  std::string digits;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const bool is_separator = text[index] == ',' || text[index] == '_';
    if (is_separator != ((text.size() - index) % 4 == 0)) return std::string{text};
    if (!is_separator) digits += text[index];
  }
  const bool plain = !text.starts_with('0') && digits.find_first_not_of("0123456789") == digits.npos;
  return plain && text.size() % 4 != 0 ? digits : std::string{text};
}

tl::unexpected<Error> refuse(std::string_view text, std::string_view wanted) {
  return fail(ErrorCode::invalid_request, "{} is not {}", quote(text), wanted);
}

}  // namespace

Result<std::uint32_t> parse_count(std::string_view text, std::uint32_t most) {
  std::uint32_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc{} && end == text.end() && count >= 1 && count <= most) return count;
  return refuse(text, fmt::format("a whole number from 1 to {}", most));
}

Result<std::uint64_t> parse_bytes(std::string_view text) {
  const std::optional<double> bytes = quantity(text, byte_units);
  if (!bytes || *bytes < 1 || *bytes > 0x1p60) return refuse(text, "a size such as 256MiB or 4GiB");
  const bool has_unit = std::isalpha(static_cast<unsigned char>(text.back())) != 0;
  if (!has_unit && *bytes < 0x1p20) return refuse(text, "likely to mean bytes; add a unit, as in 256MiB");
  return static_cast<std::uint64_t>(*bytes);
}

Result<Duration> parse_duration(std::string_view text) { return parse_duration_up_to(text, 10min); }

Result<Duration> parse_duration_up_to(std::string_view text, std::chrono::minutes most) {
  const std::chrono::duration<double, std::micro> time{quantity(text, microsecond_units).value_or(0)};
  if (time < 1ms || time > most) {
    return refuse(text, fmt::format("a time from 1ms to {}min, such as 500ms or 10s", most.count()));
  }
  return std::chrono::round<Duration>(time);
}

Result<std::uint64_t> parse_whole(std::string_view text) {
  // To some, 1.000 is a thousand.
  const bool ambiguous = text.find('.') != text.npos && text.find_first_of("eE") == text.npos;
  if (const auto number = whole(quantity(without_separators(text), no_unit)); number && !ambiguous)
    return *number;
  return refuse(text, "a whole number such as 1000000 or 1e6");
}

Result<double> parse_rate(std::string_view text) {
  const std::optional<double> rate = quantity(text, rate_units);
  if (!rate) return refuse(text, "a rate such as 0.01 or 1%");
  // Rounded, so that 0.07% is the very number that 0.0007 is.
  return text.ends_with('%') ? quantity(fmt::format("{:.14g}", *rate), no_unit).value_or(0) : *rate;
}

Result<std::uint64_t> parse_seconds(std::string_view text) {
  if (text.ends_with('M') && quantity(text, second_units)) {
    return fail(ErrorCode::invalid_request,
                "{} is ambiguous; write minutes as in 6min, and months in days, as in 180d", quote(text));
  }
  // To a millisecond, since 1.1 times 3600 is not quite whole.
  const double seconds = std::round(quantity(text, second_units).value_or(0) * 1000) / 1000;
  if (const auto number = whole(seconds); number && *number > 0) return *number;
  return refuse(text, "a time in whole seconds, such as 90, 15min, 12h or 7d");
}

Result<std::optional<Duration>> parse_period(std::string_view text) {
  if (look_up<bool>(std::to_array<Word<bool>>({{"never", true}}), text)) return std::nullopt;
  constexpr std::uint64_t most_seconds = 366 * 86'400;
  const Result<std::uint64_t> seconds = parse_seconds(text);
  if (seconds && *seconds <= most_seconds) return std::chrono::seconds{*seconds};
  return refuse(text, "a time from 1s to 366d, such as 15min, 12h or 7d, or never");
}

Result<bool> parse_switch(std::string_view text) {
  for (const auto& [yes, no] : {std::pair{"true", "false"}, {"1", "0"}, {"yes", "no"}, {"on", "off"}}) {
    if (Result<bool> on = parse_either(text, yes, no)) return on;
  }
  return refuse(text, "true or false");
}

Result<spdlog::level::level_enum> parse_log_level(std::string_view text) {
  if (const auto level = look_up<spdlog::level::level_enum>(log_levels, text)) return *level;
  return refuse(text, "one of debug, info, warn, error and off");
}

Result<bool> parse_auto_or_off(std::string_view text) { return parse_either(text, "auto", "off"); }

Result<LogFormat> parse_log_format(std::string_view text) {
  return parse_either(text, "text", "json").map([](bool is_text) {
    return is_text ? LogFormat::text : LogFormat::json;
  });
}

Result<std::vector<std::string>> parse_host_names(std::string_view text) {
  std::string spaced{text};
  std::ranges::replace(spaced, ',', ' ');
  std::istringstream words{spaced};
  std::vector<std::string> hosts;
  for (std::string word; words >> word;) {
    const Result<Address> address =
        parse_address(word).or_else([&](const Error&) { return parse_address(word + ":1"); });
    if (!address) return refuse(word, "a host name such as bloomery.internal");
    hosts.push_back(address->host);
  }
  if (hosts.empty()) return refuse(text, "a host name such as bloomery.internal");
  return hosts;
}

Result<bool> parse_either(std::string_view text, std::string_view yes, std::string_view no) {
  const std::array words{Word<bool>{yes, true}, Word<bool>{no, false}};
  if (const auto is_yes = look_up<bool>(words, text)) return *is_yes;
  return refuse(text, fmt::format("{} or {}", yes, no));
}

Result<ServerUrl> parse_router_url(std::string_view text) {
  if (const auto url = parse_server_url(text, {{"http", 80}, {"https", 443}})) return *url;
  return refuse(text.find('@') == text.npos ? text : "a URL with credentials",
                "of the form http://HOST:PORT or https://HOST:PORT");
}

Result<std::string> parse_label(std::string_view text) {
  if (text.empty() || text.size() > limits::name_bytes || !simdjson::validate_utf8(text) ||
      std::ranges::any_of(text, [](unsigned char byte) { return std::iscntrl(byte) != 0; })) {
    return refuse(text, fmt::format("1 to {} bytes of UTF-8 without control characters", limits::name_bytes));
  }
  return std::string{text};
}

}  // namespace bloomery
