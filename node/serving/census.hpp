#pragma once

#include <cstdint>
#include <optional>

#include "node/replication/replica.hpp"

namespace bloomery::node {

// Tells a recovery which filters a replica's copy of the catalog has, even if that copy is old, incomplete or
// damaged (R20). It changes nothing.
class CensusTaker {
 public:
  void on_call(Replica& replica, Call call, ReplyTo reply_to);

  // False for the result of any other job than its own.
  [[nodiscard]] bool on_disk(Replica& replica, const DiskResult& result);

 private:
  struct Reading {
    std::uint64_t serial = 0;
    Call call;
    ReplyTo reply_to;
  };

  std::optional<Reading> reading_;
};

}  // namespace bloomery::node
