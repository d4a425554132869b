#pragma once

#include <spdlog/common.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/time.hpp"
#include "common/net/address.hpp"

namespace bloomery {

struct ServeOptions {
  Address listen;
  std::filesystem::path data;
  std::uint64_t max_memory_bytes = 0;
  Duration request_timeout{};
  std::uint32_t threads = 0;
  spdlog::level::level_enum log_level{};
};

struct NodeOptions {
  std::vector<std::string> etcd;  // as typed, so one may hold several URLs; the config store reads them
  std::string cluster;
  Address listen;
  Address advertise;  // never a wildcard or port 0
  std::optional<Address> http_listen;
  std::filesystem::path data;
  std::string name;
  std::string zone;
  std::optional<std::uint32_t> replicas;  // empty: what the cluster has recorded
  std::optional<std::uint32_t> shards;
  std::uint64_t max_memory_bytes = 0;
  std::uint32_t threads = 0;
  spdlog::level::level_enum log_level{};
};

struct RouterOptions {
  std::vector<std::string> etcd;
  std::string cluster;
  Address listen;
  Duration request_timeout{};
  std::uint32_t threads = 0;
  spdlog::level::level_enum log_level{};
};

enum class ClusterAction : std::uint8_t { status, drain, undrain, remove, verify, recover };

struct ClusterCommand {
  ClusterAction action{};
  std::string node;  // for drain, undrain and remove
  Address router;    // from --url
  bool json = false;
  bool wait = true;
  bool force = false;                     // for recover
  std::optional<std::uint32_t> replicas;  // for recover
};

// Nothing is to run: help or the version was asked for, or the flags are wrong.
struct Exit {
  int code = 0;
  std::string text;

  // Writes the text, to stderr unless the code is 0, and returns the code.
  [[nodiscard]] int report() const;
};

using Command = std::variant<Exit, ServeOptions, NodeOptions, RouterOptions, ClusterCommand>;

// A flag that is left out comes from its environment variable, or else from its default. Wrong flags give
// code 2 and one line.
Command parse_flags(int argc, const char* const* argv);

}  // namespace bloomery
