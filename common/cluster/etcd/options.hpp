#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/net/address.hpp"

namespace bloomery {

struct EtcdOptions {
  std::vector<std::string> urls;    // each `http://HOST:PORT`, or several joined by commas
  std::string cluster = "default";  // clusters of different names share an etcd without meeting
  std::chrono::seconds presence_ttl{3};
  std::chrono::seconds list_period{3};  // bounds how long a watch can be silently stale
};

namespace etcd {

// At least one. The scheme and the port may be left out.
Result<std::vector<Address>> parse_urls(const std::vector<std::string>& urls);

// What every key of the cluster starts with. No cluster's prefix starts with another's.
Result<std::string> key_prefix(const std::string& cluster);

}  // namespace etcd
}  // namespace bloomery
