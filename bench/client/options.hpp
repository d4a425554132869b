#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/time.hpp"
#include "common/net/address.hpp"

namespace bloomery::bench {

enum class ExitCode : std::uint8_t { ok, failed, usage, false_negatives, errors, not_removed };

// How keys go over HTTP.
enum class Body : std::uint8_t { json, text, hashes };
inline constexpr std::array body_names{"json", "text", "hashes"};

// Of generated keys.
enum class Shape : std::uint8_t { hex, url };
inline constexpr std::array shape_names{"hex", "url"};

struct Endpoint {
  std::string url;
  Address address;
  bool is_resp = false;
  bool is_tls = false;
};

struct FilterOptions {
  std::string name;
  std::string type;    // in lower case; empty for the server's default
  std::string layout;  // likewise
  std::uint64_t capacity = 0;
  double error_rate = 0;
  std::optional<std::uint32_t> partitions;
  bool no_grow = false;
  bool reuse = false;
  bool keep = false;

  // RedisBloom's, which has commands of its own.
  [[nodiscard]] bool is_cuckoo() const { return type == "cuckoo"; }
};

struct Workload {
  double add_share = 0;      // of the requests
  double remove_share = 0;   // likewise
  double present_share = 0;  // of the keys in a check
  std::uint32_t batch = 0;
  std::optional<double> rate;  // requests a second
  std::optional<Duration> duration;
  std::optional<std::uint64_t> keys;
  std::optional<std::uint64_t> preload;
  bool preloaded = false;  // an earlier run has added those keys
  bool counts = false;     // checks ask for the keys' counts
};

struct LastCheck {
  bool skips_written_keys = false;
  std::optional<std::uint64_t> absent_keys;
};

struct Options {
  std::vector<Endpoint> endpoints;  // at least one, and all of one protocol
  std::string token;
  std::string ca_file;
  Body body = Body::json;
  std::uint32_t connections = 0;
  std::uint32_t threads = 0;
  Duration timeout{};

  FilterOptions filter;
  Workload workload;
  LastCheck last_check;
  std::string key_file;
  Shape shape = Shape::hex;
  std::uint64_t seed = 0;

  std::vector<std::uint32_t> pids;
  bool json = false;
  bool quiet = false;
  std::string html_file;
};

// Gives an exit code if nothing is to run, having printed the help, the version or what is wrong.
std::variant<ExitCode, Options> parse_options(int argc, const char* const* argv);

}  // namespace bloomery::bench
