#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "node/shard/shard_state.hpp"
#include "tests/router/service/requests.hpp"

namespace bloomery::test {

// Nodes 1 to 3, named n1 to n3, with real shard states and no replication between them: a leader applies each
// entry to every in-sync replica. Time moves only in run_for(), pass() and await().
class ScriptedCluster final : public Clock, public ShardTransport {
 public:
  static constexpr NodeId nodes = 3;

  struct Sent {
    NodeId node = 0;
    Call call;
  };

  explicit ScriptedCluster(std::uint32_t shards = 4, Router::Options options = {});

  [[nodiscard]] Instant now() const override { return now_; }
  void send(const Member& node, const Call& call) override;

  // Tells the client and the router of `truth`, or of another view.
  void publish() { publish(truth); }
  void publish(const ClusterView& view);

  // Changes `truth` only.
  void elect(ShardId shard, NodeId leader);

  void deliver();
  void run_for(Duration span);
  void pass(Duration span) { now_ += span; }  // with no tick

  // Runs until `start` has been called back.
  template <class T, class Start>
  T await(Start start) {
    std::optional<T> result;
    start([&result](T value) {
      EXPECT_FALSE(result.has_value()) << "called back twice";
      result = std::move(value);
    });
    deliver();
    for (int ticks = 0; !result && ticks < 10'000; ++ticks) run_for(tick);
    return std::move(result).value();
  }

  // What `node` does with a call, and answers.
  Reply serve(NodeId node, const Call& call);
  Response commit(ShardId shard, const Command& command);
  node::ShardState& state(NodeId node, ShardId shard) { return states_.at({node, shard}); }

  template <class Kind>
  [[nodiscard]] std::vector<Sent> sent() const {
    std::vector<Sent> found;
    for (const Sent& one : log) {
      if (std::holds_alternative<Kind>(*one.call.request)) found.push_back(one);
    }
    return found;
  }

  ClusterView truth;
  ShardTime shard_time = 1h;
  std::set<NodeId> frozen;  // never answer
  std::set<NodeId> dead;    // close the connection
  std::vector<Sent> log;

  // Stands between the client and the nodes. Giving nothing loses the reply.
  std::function<std::optional<Reply>(NodeId, const Call&)> network = [this](NodeId node, const Call& call) {
    return serve(node, call);
  };

  // Any delay lasts until the next tick.
  Defer defer = [this](Duration delay, std::function<void()> task) {
    (delay > 0us ? timers_ : turn_ends_).push_back(std::move(task));
  };

  ShardClient client{*this, *this, 7};
  Router router;

 private:
  static constexpr Duration tick = 20ms;

  Response lead(ShardId shard, NodeId node, const Call& call);
  Response create(ShardId home, const Ticket& ticket, Descriptor descriptor);
  Response drop(ShardId home, const Ticket& ticket, const request::Drop& target);

  Instant now_{1min};
  std::deque<Sent> in_flight_;
  std::vector<std::function<void()>> turn_ends_;
  std::vector<std::function<void()>> timers_;
  node::MemoryBudget budget_{1U << 30U};
  std::map<std::pair<NodeId, ShardId>, node::ShardState> states_;
  FilterId next_filter_ = 100;
};

inline bool mentions(const Error& error, std::string_view text) {
  return error.message.find(text) != std::string::npos;
}

}  // namespace bloomery::test
