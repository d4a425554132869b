#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/cluster/history.hpp"
#include "common/net/address.hpp"
#include "common/net/secret.hpp"
#include "common/net/tls.hpp"

namespace bloomery {

// What etcd may ask of its clients. Each part may be empty.
struct EtcdAccess {
  TlsContext tls;  // for https; if it is empty, the system's authorities are trusted
  std::string user;
  Secret password;
};

constexpr const char* default_cluster = "default";

// On what terms a node asks to be a member.
struct NodeRole {
  bool join = false;     // a new directory may enter a founded cluster
  bool replace = false;  // a new directory may take the place of the member of its name
  Secret secret;
  bool allow_anonymous = false;
  History remembered;                                      // by its data directory
  std::optional<std::chrono::microseconds> replace_after;  // of other members that are down; empty for never
};

struct RouterRole {
  bool has_tokens = false;
  bool allow_anonymous = false;

  // The router must not serve this cluster, and its subscribers have heard nothing that lets it. Runs once at
  // most, on the store's thread.
  std::function<void(const Error&)> on_refused;
};

struct EtcdOptions {
  std::vector<std::string> urls;          // each `http[s]://HOST:PORT`, or several joined by commas
  std::string cluster = default_cluster;  // clusters of different names share an etcd without meeting
  std::chrono::seconds presence_ttl{3};
  std::chrono::seconds list_period{3};  // bounds how long a watch can be silently stale
  EtcdAccess access;
  NodeRole node;
  std::optional<RouterRole> router;
  std::chrono::seconds compaction_period{600};
  std::uint64_t compaction_bytes = std::uint64_t{512} << 20U;  // a quarter of the default quota
};

namespace etcd {

struct Endpoints {
  std::vector<Address> addresses;
  bool https = false;
};

// At least one, all of one scheme. `http://` and the port may be left out.
Result<Endpoints> parse_urls(const std::vector<std::string>& urls);

// Empty for http.
Result<TlsContext> tls_towards(const Endpoints& endpoints, const EtcdAccess& access);

// What every key of the cluster starts with. No cluster's prefix starts with another's.
Result<std::string> key_prefix(const std::string& cluster);

// One 0 for no secret. Otherwise 16 bits of each value's hash: enough to tell two apart, and too few to
// confirm a guess.
std::vector<std::uint32_t> secret_hints(const Secret& secret);

}  // namespace etcd
}  // namespace bloomery
