#pragma once

#include <cstdint>
#include <optional>

#include "node/state_machine/hosted_shard.hpp"

namespace bloomery::node {

// Answers the calls that are for this replica, whether or not it leads.
class ReplicaService {
 public:
  void on_call(HostedShard& shard, const Call& call, ReplyTo reply_to);

  // False for the result of any other job than its own.
  [[nodiscard]] bool on_disk(HostedShard& shard, const DiskResult& result);

 private:
  struct Context;
  struct Reading {
    std::uint64_t serial = 0;
    request::Inventory request;
    std::uint64_t call_id = 0;
    ReplyTo reply_to;
  };

  std::optional<Reading> reading_;
};

}  // namespace bloomery::node
