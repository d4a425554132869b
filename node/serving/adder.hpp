#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "node/serving/proposer.hpp"

namespace bloomery::node {

// Sees an add through. When a partition fills up it proposes new layers (R2) or a larger one, and then the
// same add again, whose ticket makes it try only the keys that were left. Where a replica lacks the memory,
// it asks for smaller layers. A filter has one growth under way at a time, and its adds share one wait for
// room.
class Adder {
 public:
  Adder(const HostedShard& shard, Proposer& proposer) : shard_(shard), proposer_(proposer) {}

  void add(const command::Add& add, Proposer::Then then);

 private:
  struct Overflow {
    command::Add add;
    response::Answers so_far;
    Proposer::Then then;
    std::optional<Error> waited_in_vain;    // for room, which an add does only once
    std::uint64_t most_bytes = UINT64_MAX;  // that a partition may grow by, once more was refused
    std::optional<Error> refusal;           // of the last growth
  };
  struct Growth {
    bool patient = false;           // it may wait for room
    std::vector<Overflow> waiting;  // it may be all they need
  };

  void on_added(const command::Add& add, Response response, Proposer::Then then,
                std::optional<Error> waited_in_vain, std::uint64_t grown);
  void make_room(Overflow overflow);
  void on_grown(Overflow overflow, const Response& response);
  void take_what_is_free(Overflow overflow, const Error& refusal);
  void pass_on(Overflow overflow, Response obstacle) const;
  static void give_up(Overflow overflow, const Error& cause);
  void add_again(Overflow overflow);

  const HostedShard& shard_;
  Proposer& proposer_;
  std::map<FilterId, Growth> growing_;
};

}  // namespace bloomery::node
