#pragma once

#include <optional>
#include <string>
#include <vector>

#include "router/service/shard_calls.hpp"

namespace bloomery {

// A router's copy of the cluster's records of one kind. There are none while the cluster's version is 1.
class RecordCache {
 public:
  RecordCache(ShardCalls& shards, RecordKind kind) : shards_(shards), kind_(kind) {}

  [[nodiscard]] const response::Records& kept() const { return kept_; }

  // If it succeeds, kept() was true at some moment after this call. Callers share their calls to the shard.
  void refresh(const RequestContext& context, Done<void> done);

  // Likewise with nobody to wait for it, unless a read is under way or has ended within `age`.
  void refresh_if_older(Duration age);

  // Whether kept() was true at some moment of the last `age`. A write through this cache ends that.
  [[nodiscard]] bool was_true_within(Duration age) const {
    return true_at_ && shards_.clock().now() - *true_at_ < age;
  }

  // No value erases the record. Gives whether there was one. `only_if` is as in request::WriteRecord.
  void write(const std::string& name, std::optional<std::string> value, const RequestContext& context,
             const Done<bool>& done, std::optional<std::string> only_if = {});

 private:
  struct Waiter {
    Instant deadline;
    Done<void> done;
  };

  void read();

  ShardCalls& shards_;
  RecordKind kind_;
  response::Records kept_;
  std::vector<Waiter> waiters_;  // for the next read, as the one under way may be older than they are
  bool reading_ = false;
  std::optional<Instant> read_at_;
  std::optional<Instant> true_at_;  // when the last read that succeeded was sent
};

}  // namespace bloomery
