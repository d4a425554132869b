#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <set>

#include "node/shard/partitions/extent.hpp"
#include "node/state_machine/hosted_shard.hpp"

namespace bloomery::node {

// Takes a command through the log of one epoch, and hands back what applying it gave.
class Proposer {
 public:
  using Then = std::function<void(Response)>;

  Proposer(HostedShard& shard, const Leader& leader) : shard_(shard), leader_(leader) {}

  void propose(Command command, Then then);

  // First has every required replica set `bytes` aside (R7). Gives the Error out_of_memory if one
  // never could, and overloaded if one does not make room within `patience`. `filter` is what the command
  // leaves.
  void propose_with_memory(Command command, std::uint64_t bytes, const Extent& filter, Duration patience,
                           Then then);

  void on_applied(LogIndex index, Response response);
  void on_reserved(NodeId from, const message::Reserved& reserved);
  void on_tick();
  [[nodiscard]] bool idle() const { return proposals_.empty() && reserving_.empty(); }

  // The epoch is over: all that wait get NotLeader. Touches the leader no more.
  void abandon();

 private:
  struct Proposal {
    LogIndex index = 0;
    Then then;
  };
  struct Reserving {
    Command command;
    Reservation memory;
    Extent filter;
    Then then;
    std::set<NodeId> granted;
    Instant give_up_at;
    bool lacks_room = false;  // some replica had none
  };

  void ask(const Reserving& reserving);
  void propose_if_granted(std::uint64_t id);
  void refuse(std::uint64_t id, Error error);

  HostedShard& shard_;
  const Leader& leader_;
  std::deque<Proposal> proposals_;
  std::map<std::uint64_t, Reserving> reserving_;
};

}  // namespace bloomery::node
