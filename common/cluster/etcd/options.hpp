#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/net/address.hpp"
#include "common/net/tls.hpp"

namespace bloomery {

// What etcd may ask of its clients. Each part may be empty.
struct EtcdAccess {
  std::filesystem::path authorities;  // for https; the system's if empty
  TlsIdentity identity;
  std::string user;
  std::string password;
};

struct EtcdOptions {
  std::vector<std::string> urls;    // each `http[s]://HOST:PORT`, or several joined by commas
  std::string cluster = "default";  // clusters of different names share an etcd without meeting
  std::chrono::seconds presence_ttl{3};
  std::chrono::seconds list_period{3};  // bounds how long a watch can be silently stale
  EtcdAccess access;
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

}  // namespace etcd
}  // namespace bloomery
