#include "bench/client/options.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <span>

#include "cli/flags/flag_values.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/base/random.hpp"

namespace bloomery::bench {
namespace {

constexpr Duration default_duration = 8s;
constexpr std::uint32_t most_connections = 50'000;
constexpr std::uint32_t most_threads = 1024;
constexpr std::uint32_t highest_pid = 1U << 22;

auto number(double least, double most, bool whole = false) {
  return [=](std::string_view text) -> Result<double> {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    const std::string_view rest{end, text.end()};
    if (rest == "%") value /= 100;
    if (error == std::errc{} && (rest.empty() || (rest == "%" && most <= 1)) && value >= least &&
        value <= most && (!whole || value == std::floor(value))) {
      return value;
    }
    return fail(ErrorCode::invalid_request, "{} is not a {}number from {} to {}", quote(text),
                whole ? "whole " : "", least, most);
  };
}

template <class T>
auto whole(T least, T most) {
  return [=](std::string_view text) {
    return number(static_cast<double>(least), static_cast<double>(most), true)(text).map(
        [](double value) { return static_cast<T>(value); });
  };
}

Result<Endpoint> parse_endpoint(std::string_view text) {
  if (text.find('@') != text.npos) return fail(ErrorCode::invalid_request, "give the password as --token");
  const auto url = parse_server_url(text, {{"http", 80}, {"https", 443}, {"redis", 6379}, {"rediss", 6379}});
  if (!url)
    return fail(ErrorCode::invalid_request, "{} is not http, https, redis or rediss, and ://HOST:PORT",
                quote(text));
  const auto& [scheme, address] = *url;
  return Endpoint{fmt::format("{}://{}", scheme, to_string(address)), address, scheme.starts_with("redis"),
                  scheme == "https" || scheme == "rediss"};
}

// The refusal does not quote it.
Result<std::string> parse_token(std::string_view text) {
  std::string token = CLI::detail::trim_copy(std::string{text});
  if (std::ranges::none_of(token, [](unsigned char byte) { return byte < ' '; })) return token;
  return fail(ErrorCode::invalid_request, "it holds a control character");
}

Result<std::string> as_typed(std::string_view text) { return std::string{text}; }

// Which types and layouts there are is for the server to say.
Result<std::string> parse_word(std::string_view text) {
  return parse_label(text).map([](std::string word) {
    for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return word;
  });
}

// `names` are in the order of the values.
template <class Enum>
auto one_of(std::span<const char* const> names) {
  return [names](std::string_view text) -> Result<Enum> {
    const auto name = std::ranges::find(names, CLI::detail::to_lower(std::string{text}));
    if (name != names.end()) return static_cast<Enum>(name - names.begin());
    return fail(ErrorCode::invalid_request, "{} is not one of {}", quote(text), fmt::join(names, ", "));
  };
}

template <class T>
T accepted(const std::string& flag, Result<T> value) {
  if (!value) throw CLI::ValidationError{flag, value.error().message};
  return *std::move(value);
}

class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  void group(const std::string& name) { app_.option_defaults()->group(name); }

  // `fallback` is read as if it had been typed.
  template <class Field, class Parse>
  CLI::Option* value(const std::string& flag, const char* value_name, const std::string& fallback,
                     Field& field, Parse parse, const char* help) {
    return declare(flag, value_name, fallback, help, [flag, &field, parse](const CLI::results_t& texts) {
      field = accepted(flag.substr(0, flag.find(',')), parse(texts.back()));
      return true;
    });
  }

  template <class Item, class Parse>
  CLI::Option* list(const std::string& flag, const char* value_name, const std::string& fallback,
                    std::vector<Item>& items, Parse parse, const char* help) {
    return declare(flag, value_name, fallback, help, [flag, &items, parse](const CLI::results_t& texts) {
      items.clear();
      for (std::string text : texts) {
        std::ranges::replace(text, ',', ' ');
        std::istringstream words{text};
        for (std::string word; words >> word;) items.push_back(accepted(flag, parse(word)));
      }
      if (items.empty()) throw CLI::ValidationError{flag, "it names nothing"};
      return true;
    });
  }

  void toggle(const std::string& flag, bool& field, const std::string& help) {
    app_.add_flag_callback(flag, [&field] { field = true; }, help);
  }

 private:
  CLI::Option* declare(const std::string& flag, const char* value_name, const std::string& fallback,
                       const char* help, const CLI::callback_t& store) {
    if (!fallback.empty()) store({fallback});
    return app_.add_option(flag, store, help)
        ->type_name(value_name)
        ->default_str(fallback)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }

  CLI::App& app_;
};

void declare_server(Flags& flags, Options& options) {
  flags.group("Server");
  flags
      .list("--url", "URL[,URL]", "http://127.0.0.1:7600", options.endpoints, parse_endpoint,
            "http, https, redis or rediss; connections are spread over them")
      ->envname("BLOOMERY_URL");
  flags.value("--token", "TOKEN", "", options.token, parse_token, "The bearer token, or Redis's password")
      ->envname("BLOOMERY_TOKEN");
  flags
      .value("--ca-file", "FILE", "", options.ca_file, as_typed, "Trust these certificates, not the system's")
      ->envname("BLOOMERY_CA_FILE");
  flags.value("--body,--proto", "json|text|hashes", "json", options.body, one_of<Body>(body_names),
              "How keys go over HTTP");
  flags.value("--connections", "N", "8", options.connections, whole(1U, most_connections),
              "Each has one request in flight");
  flags.value("--threads", "N", "1", options.threads, whole(1U, most_threads), "They share the connections");
  flags.value("--timeout", "TIME", "15s", options.timeout, parse_duration, "A request fails after this long");
}

void declare_load(Flags& flags, Options& options) {
  Workload& load = options.workload;
  const auto parse_length = [](std::string_view text) { return parse_duration_up_to(text, 7 * 24h); };
  flags.group("Load");
  flags.value("--adds", "SHARE", "10%", load.add_share, number(0, 1), "Of the requests");
  flags.value("--removes", "SHARE", "0%", load.remove_share, number(0, 1),
              "Of the requests; they take the oldest keys. The rest are checks");
  flags.toggle("--counts", load.counts, "Checks ask for the keys' counts");
  flags.value("--present", "SHARE", "50%", load.present_share, number(0, 1),
              "Of the checked keys, those that were added");
  flags.value("--batch", "N", "1000", load.batch, whole<std::uint32_t>(1, limits::request_keys),
              "Keys in a request");
  flags.value("--rate", "N", "", load.rate, number(0.1, 1e8), "Requests a second; by default flat out");
  flags.value("--duration", "TIME", "", load.duration, parse_length, "Stop after this; 8s without --keys");
  flags.value("--keys", "N", "", load.keys, whole<std::uint64_t>(1, limits::capacity),
              "Stop after sending this many");
  flags.value("--preload", "N", "", load.preload, whole<std::uint64_t>(0, limits::capacity),
              "Keys added before the clock starts; 1e6, or half of --key-file");
  flags.toggle("--preloaded", load.preloaded,
               "An earlier run with this --seed has added the keys of --preload");
  flags.value("--key-file", "FILE", "", options.key_file, as_typed, "Add its lines, not generated keys");
  flags.value("--shape", "hex|url", "hex", options.shape, one_of<Shape>(shape_names),
              "Generated keys are 16 hex digits, or URLs of 28 to 91 bytes");
  flags.value("--seed", "N", "", options.seed, whole<std::uint64_t>(0, limits::seed),
              "Picks the generated keys; by default random");
}

void declare_last_check(Flags& flags, LastCheck& check) {
  flags.group("After the load");
  flags.value("--absent", "N", "", check.absent_keys, whole<std::uint64_t>(0, limits::capacity),
              "Absent keys to check; by default enough for --error-rate");
  flags.toggle("--no-recheck", check.skips_written_keys, "Do not check the added and removed keys again");
}

void declare_filter(Flags& flags, FilterOptions& filter) {
  flags.group("Filter");
  flags.value("--filter", "NAME", "", filter.name, parse_label, "By default bench- and a random number");
  flags.value("--type", "TYPE", "", filter.type, parse_word,
              "Any that the server has; over the Redis protocol, bloom or cuckoo");
  flags.value("--layout", "LAYOUT", "", filter.layout, parse_word, "One of the type's; by default its first");
  flags.value("--capacity", "N", "1e7", filter.capacity, whole<std::uint64_t>(1, limits::capacity),
              "Keys that it holds before it grows");
  flags.value("--error-rate", "P", "0.01", filter.error_rate,
              number(limits::min_error_rate, limits::max_error_rate), "Its false-positive rate");
  flags.value("--partitions", "N", "", filter.partitions, whole(1U, limits::partitions),
              "As many as there are shards make each request reach every node");
  flags.toggle("--no-grow", filter.no_grow, "Make a filter that does not grow (NONSCALING)");
  flags.toggle("--reuse", filter.reuse, "If it exists, add to it; such a filter is never dropped");
  flags.toggle("--keep", filter.keep, "Do not drop it at the end");
}

void declare_output(Flags& flags, Options& options) {
  flags.group("Output");
  flags.toggle("--json", options.json, "Print the figures as JSON");
  flags.value("--html", "FILE", "", options.html_file, as_typed, "Write a report with charts");
  flags.list("--pids", "PID[,PID]", "", options.pids, whole(1U, highest_pid),
             "Local server processes, for keys per second of their CPU time");
  flags.toggle("--quiet", options.quiet, "Show no progress");
}

void require(bool holds, const char* flag, const char* cause) {
  if (!holds) throw CLI::ValidationError{flag, cause};
}

void check_protocol(const Options& options) {
  const FilterOptions& filter = options.filter;
  const bool is_resp = options.endpoints.front().is_resp;
  require(std::ranges::count(options.endpoints, !is_resp, &Endpoint::is_resp) == 0, "--url",
          "give HTTP or Redis URLs, not both");
  require(is_resp || !filter.is_cuckoo(), "--type", "cuckoo is RedisBloom's; give a redis:// URL");
  require(options.body != Body::hashes || !options.workload.counts, "--counts", "it takes keys, not hashes");
  if (!is_resp) return;
  require(options.body == Body::json && !filter.partitions && filter.layout.empty(), "--url",
          "the Redis protocol has no --body, --partitions or --layout; give an HTTP URL");
  require(options.workload.remove_share == 0 && !options.workload.counts, "--url",
          "the Redis protocol has no batches of --removes or --counts; give an HTTP URL");
  require(filter.type.empty() || filter.type == "bloom" || filter.is_cuckoo(), "--type",
          "the Redis protocol makes only bloom and cuckoo; give an HTTP URL");
}

void finish(const CLI::App& app, Options& options) {
  check_protocol(options);
  Workload& load = options.workload;
  if (app.count("--adds") == 0) load.add_share = std::min(load.add_share, 1 - load.remove_share);
  require(load.add_share + load.remove_share <= 1 + 1e-9, "--removes", "with --adds it is over 100%");
  require(load.remove_share == 0 || options.key_file.empty(), "--removes",
          "it needs generated keys, since a --key-file may hold a key twice");
  require(!load.preloaded || (options.filter.reuse && app.count("--seed") + app.count("--key-file") > 0),
          "--preloaded", "give --reuse, and the --filter and the --seed or --key-file of the earlier run");
  if (!load.duration && !load.keys) load.duration = default_duration;
  options.threads = std::min(options.threads, options.connections);
}

}  // namespace

std::variant<ExitCode, Options> parse_options(int argc, const char* const* argv) {
  CLI::App app{"Load-tests Bloomery, and checks that no acknowledged key is answered absent.",
               "bloomery-bench"};
  app.option_defaults()->ignore_case();
  app.get_formatter()->column_width(40);
  app.set_version_flag("--version", "bloomery-bench " BLOOMERY_VERSION, "Print the version and exit");
  app.footer(
      "Exit code: 0 all is well, 1 it could not finish, 2 wrong flags, 3 a false negative, 4 errors,\n"
      "5 removed keys are still present.");

  Options options{.filter = {.name = fmt::format("bench-{:016x}", random_id())},
                  .seed = random_id() & limits::seed};
  Flags flags{app};
  declare_server(flags, options);
  declare_load(flags, options);
  declare_last_check(flags, options.last_check);
  declare_filter(flags, options.filter);
  declare_output(flags, options);
  try {
    app.parse(argc, argv);
    finish(app, options);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitCode::ok;
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "bloomery-bench: {}\n", error.what());
    return ExitCode::usage;
  }
  return options;
}

}  // namespace bloomery::bench
