#pragma once

#include <spdlog/common.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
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

}  // namespace bloomery
