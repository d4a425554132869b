#pragma once

#include <string>
#include <vector>

#include "router/cluster/recovery.hpp"

namespace bloomery {

// The best copy of one shard that a running node has.
struct ShardCopy {
  enum class State : std::uint8_t {
    current,      // the shard has lost nothing
    unmarked,     // it leads after a loss, but that recovery did not finish
    older,        // it lacks entries, or cannot show that it has them all
    conflicting,  // replicas have committed different entries
    damaged,      // or its log or checkpoint is missing
    none,
  };

  ShardId shard = 0;
  ShardRecord record;
  State state = State::none;
  Member node;                      // that has it, or that would start the shard empty; id 0 if none answered
  Epoch open_loss = 0;              // if it is unmarked
  std::vector<std::string> silent;  // in-sync nodes that did not answer, and may have every key
  std::vector<std::string> busy;    // nodes that run and did not answer

  [[nodiscard]] bool lost() const { return state != State::current; }
};

// For each shard of `next`, from what the nodes said after `view` was taken (R20).
[[nodiscard]] std::vector<ShardCopy> best_copies(const ClusterView& view, const ClusterView& next,
                                                 const std::vector<NodeSurvey>& surveys);

}  // namespace bloomery
