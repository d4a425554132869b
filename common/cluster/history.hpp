#pragma once

#include <algorithm>

#include "common/wire/version.hpp"

namespace bloomery {

// What a cluster never goes back on. etcd records it, and so does each node, which outlasts a loss of etcd.
struct History {
  ProtocolVersion version = oldest_version;  // the cluster's (R21)
  bool had_tokens = false;                   // a router has required one
  bool had_secret = false;                   // a node has required a --cluster-secret

  void merge(const History& other) {
    version = std::max(version, other.version);
    had_tokens = had_tokens || other.had_tokens;
    had_secret = had_secret || other.had_secret;
  }

  bool operator==(const History&) const = default;
};

}  // namespace bloomery
