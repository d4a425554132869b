#include "cli/flags/client_flags.hpp"

#include "common/filter/core/filter_kind.hpp"
#include "common/net/secret.hpp"

namespace bloomery {

std::vector<Flag> flags_of_every_client(ClientOptions& options) {
  const auto store_url = [&options](std::string_view text) {
    return parse_router_url(text).map([&options](const ServerUrl& url) {
      options.router = url.address;
      options.https = url.scheme == "https";
    });
  };
  const auto from_file = [](std::string_view path) { return read_secret_file(path); };
  return {option("url", "URL", "A router, by http or https", store_url,
                 fmt::format("http://{}", default_http_address)),
          option("token", "TOKEN", "The token that the router asks for", into(options.token, parse_secret)),
          option("token-file", "FILE", "The same, from a file", into(options.token, from_file)),
          option("ca-file", "FILE", "Certificates to trust for https, in place of the system's",
                 into_path(options.ca_file)),
          toggle("json", "Print the outcome as JSON", options.json)};
}

Flag retry_flag(ClientOptions& options) {
  const auto parse = [](std::string_view text) { return parse_duration_up_to(text, 5min); };
  return option("retry-for", "TIME", "How long to repeat a request while the router is unavailable",
                into(options.retry_for, parse), "1min");
}

Flag name_operand(std::string& name) { return operand("NAME", "The filter's name", into(name, parse_label)); }

Flag format_flag(bool& guava) {
  return option("format", "FORMAT",
                fmt::format("The file's format: bloomery, or guava for a {} filter",
                            filter::type_names(filter::Capability::guava)),
                into(guava, either("guava", "bloomery")), "bloomery");
}

Flag allow_shrink_flag(bool& allowed) {
  return toggle("allow-shrink", "Swap even if the new filter has under half of the keys", allowed);
}

void add_setting_flags(CommandSpec& spec, TypedSettings& settings, bool only_of_size) {
  const auto add = [&](const char* flag, const char* value, const char* setting, const std::string& help,
                       auto parse) {
    const auto store = [&settings, setting, parse](std::string_view text) {
      return parse(text).map([&](auto parsed) { settings[setting] = std::move(parsed); });
    };
    const bool is_time = std::string_view{value} == "TIME";
    spec.flags.push_back({flag, value, help, "", *value == 0 ? Flag::Kind::toggle : Flag::Kind::optional,
                          store, settings_heading, is_time ? fmt::format("{}-seconds", flag) : ""});
  };
  add("capacity", "N", "capacity", "Expected keys, such as 1e6 (100000)", parse_whole);
  add("error-rate", "RATE", "error_rate", "The ceiling on false positives, such as 0.001 or 0.1% (1%)",
      parse_rate);
  add("type", "TYPE", "type", fmt::format("{} ({})", filter::type_names(), filter::Goal{}.kind().name()),
      parse_label);
  add("layout", "LAYOUT", "layout",
      fmt::format("For a counting filter: {} (the first)", filter::layout_names(filter::Type::counting)),
      parse_label);
  add("window", "TIME", "window_seconds",
      fmt::format("How long a {} filter keeps a key, such as 7d",
                  filter::type_names(filter::Capability::rotate)),
      parse_seconds);
  add("no-grow", "", "grow", "Refuse keys beyond the capacity", parse_opposite);
  add("expansion", "N", "expansion", "How many times larger each new layer is (2)", parse_whole);
  add("partitions", "N", "partitions", "Fixed for life (by size)", parse_whole);
  if (only_of_size) return;
  add("seed", "N", "seed", "Of the hash (random)", parse_whole);
  add("like", "NAME", "like", "Copy this filter's settings and seed, so that the two can merge", parse_label);
  add("ttl", "TIME", "ttl_seconds", "When the whole filter expires, such as 12h (never)", parse_seconds);
  add("idle", "TIME", "idle_seconds", "Drop the filter once it has had no add for this long (never)",
      parse_seconds);
}

Result<std::optional<std::uint64_t>> parse_lifetime(std::string_view text) {
  if (parse_either(text, "never", "none")) return std::nullopt;
  return parse_seconds(text);
}

}  // namespace bloomery
