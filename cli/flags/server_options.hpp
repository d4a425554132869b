#pragma once

#include <spdlog/common.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/process/logging.hpp"
#include "common/base/time.hpp"
#include "common/cluster/etcd/options.hpp"
#include "common/net/address.hpp"
#include "common/net/peer_options.hpp"

namespace bloomery {

// What is empty is not set.
struct Security {
  Secret token;
  Secret read_token;
  std::vector<std::string> allowed_hosts;
  bool allow_anonymous = false;
  bool trusted_network = false;
  TlsIdentity identity;
  std::filesystem::path authorities;
  PeerOptions peers;  // made from those two; its `listening_tls` is for every port of the process
  TlsIdentity etcd_identity;
  std::filesystem::path etcd_authorities;
  EtcdAccess etcd;  // its `tls` is made from those two

  // Of the secrets that were given as files.
  std::filesystem::path token_file;
  std::filesystem::path read_token_file;
  std::filesystem::path cluster_secret_file;
  std::filesystem::path etcd_password_file;

  [[nodiscard]] bool has_token() const { return !token.empty() || !read_token.empty(); }
};

struct ProcessOptions {
  std::uint32_t threads = 0;
  bool try_io_uring = true;
  spdlog::level::level_enum log_level{};
  LogFormat log_format{};
  Security security;
};

// Of a process that clients reach.
struct FrontOptions : ProcessOptions {
  Address listen;
  std::optional<Address> resp_listen;
  Duration request_timeout{};
};

struct ServeOptions : FrontOptions {
  std::filesystem::path data;
  std::uint64_t max_memory_bytes = 0;
  std::uint64_t split_bytes = 0;
  std::optional<Duration> scrub_period;
};

struct RepairOptions {
  std::filesystem::path data;
  bool accept_loss = false;
};

struct NodeOptions : ProcessOptions {
  std::vector<std::string> etcd;  // as typed, so one may hold several URLs; the config store reads them
  std::string cluster;
  Address listen;
  Address advertise;  // never a wildcard or port 0
  std::optional<Address> http_listen;
  std::filesystem::path data;
  std::string name;
  std::string zone;
  bool join = false;
  bool replace = false;
  std::optional<Duration> replace_after;  // empty: never
  std::optional<std::uint32_t> replicas;  // empty: what the cluster has recorded
  std::optional<std::uint32_t> shards;
  std::uint64_t max_memory_bytes = 0;
  std::uint64_t split_bytes = 0;
  std::optional<Duration> scrub_period;
};

struct RouterOptions : FrontOptions {
  std::vector<std::string> etcd;
  std::string cluster;
  std::optional<Duration> verify_period;
};

}  // namespace bloomery
