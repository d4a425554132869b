#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/cluster/client/expect_response.hpp"
#include "common/cluster/client/shard_client.hpp"
#include "common/protocol/partition_map.hpp"
#include "router/access/request_context.hpp"

namespace bloomery {

// Addresses calls by what they are about: a name, a partition, or many shards at once.
class ShardCalls {
 public:
  template <class Op>
  using Replied = Done<typename Op::Reply>;

  ShardCalls(const Clock& clock, ShardClient& client, Duration timeout)
      : clock_(clock), client_(client), timeout_(timeout) {}

  void on_view(SharedView view);
  void on_tick();

  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] const ClusterView& view() const { return *view_; }

  // For a request that begins now, or for the next step of one that gives each step the whole timeout.
  [[nodiscard]] RequestContext context(Access access, RetryId retry_id = {}) const {
    return {std::move(access), clock_.now() + timeout_, retry_id};
  }

  // Calls `start` as soon as the number of shards is known, or else `done` with `unavailable`. Of the calls
  // below, only to_home() may be made before that.
  template <class T, class Start>
  void when_founded(const RequestContext& context, const Done<T>& done, Start start) {
    if (view_->founded()) return start();
    waiters_.push_back({context.deadline, [done, start = std::move(start)](const Result<void>& founded) {
                          founded ? start() : done(fail(founded.error()));
                        }});
  }

  template <class Op>
  void to_shard(ShardId shard, Op request, const RequestContext& context, Replied<Op> done) {
    call(shard, std::move(request), context, [done = std::move(done)](Response response) {
      done(expect_response<typename Op::Reply>(std::move(response)));
    });
  }

  template <class Op>
  void to_home(const std::string& name, const Op& request, const RequestContext& context,
               const Replied<Op>& done) {
    when_founded(context, done,
                 [=, this] { to_shard(home_shard(name, view_->shards), request, context, done); });
  }

  // Calls `fold(total, reply)` for each of `shards`. The first failure ends it, and if that is a missing
  // partition, with `gone` in place of `done`.
  template <class Op, class Shards, class Total, class Fold>
  void to_each(const Shards& shards, const Op& request, const RequestContext& context, Total total, Fold fold,
               std::type_identity_t<Done<Total>> done, std::function<void()> gone = {}) {
    ask_each(
        shards, [&request](ShardId /*shard*/) { return request; }, context, std::move(total), fold,
        std::move(done), std::move(gone));
  }

  // Likewise, with a request of its own for each.
  template <class Shards, class Make, class Total, class Fold>
  void ask_each(const Shards& shards, Make make, const RequestContext& context, Total total, Fold fold,
                std::type_identity_t<Done<Total>> done, std::function<void()> gone = {}) {
    using Op = std::invoke_result_t<Make, ShardId>;
    struct Gathering {
      Total total;
      std::size_t awaited;  // 0 once it is called back
      Done<Total> done;
      std::function<void()> gone;
    };
    const auto all = std::make_shared<Gathering>(
        Gathering{std::move(total), std::ranges::size(shards), std::move(done), std::move(gone)});
    const auto on_response = [all, fold](Response response) {
      if (all->awaited == 0) return;
      const bool is_gone = all->gone && std::holds_alternative<response::NoPartition>(response);
      auto reply = expect_response<typename Op::Reply>(std::move(response));
      if (!reply) {
        all->awaited = 0;
        return is_gone ? all->gone() : all->done(fail(reply.error()));
      }
      fold(all->total, *std::move(reply));
      if (--all->awaited == 0) all->done(std::move(all->total));
    };
    for (const ShardId shard : shards) call(shard, make(shard), context, on_response);
  }

  // Tells the home shard that a partition may have to split, unless it has just been told.
  void rebalance(const std::string& name);

 private:
  struct Waiter {
    Instant deadline;
    Done<void> done;
  };

  void call(ShardId shard, Request request, const RequestContext& context, ShardClient::Callback done);

  const Clock& clock_;
  ShardClient& client_;
  Duration timeout_;
  SharedView view_ = std::make_shared<const ClusterView>();
  std::vector<Waiter> waiters_;
  std::map<std::string, Instant> rebalanced_at_;
  std::set<std::string> rebalance_later_;  // asked for during their pause, perhaps by a last add
};

// For a request whose reply says nothing but that it succeeded.
[[nodiscard]] inline Done<response::Success> ignoring_reply(Done<void> done) {
  return [done = std::move(done)](const auto& reply) { done(reply.map([](response::Success) {})); };
}

}  // namespace bloomery
