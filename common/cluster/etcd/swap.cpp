#include "common/cluster/etcd/swap.hpp"

#include <utility>

#include "common/base/invariant.hpp"
#include "common/cluster/placement.hpp"

namespace bloomery::etcd {
namespace {

struct Attempt {
  Mirror& mirror;
  Presence& presence;
  Swap swap;
  std::string founding;  // names the cluster and its last restore
  ShardRecord implied;
  Instant deadline;

  [[nodiscard]] Duration time_left() const { return deadline - boot_clock().now(); }
  [[nodiscard]] std::vector<Operation> reads() const {
    return {Get{keys::founding}, Get{keys::shard(swap.shard)}};
  }

  // Empty if `contents` are not of the store that the attempt was meant for.
  [[nodiscard]] std::optional<Stored<ShardRecord>> held_in(const Contents& contents) const {
    if (!contents.readable() || !contents.founding || contents.founding->raw.value != founding) return {};
    const auto held = contents.records.find(swap.shard);
    return held == contents.records.end() ? Stored<ShardRecord>{.value = implied} : held->second;
  }

  // `held` was read after the swap was asked for.
  void refuse(const std::optional<Stored<ShardRecord>>& held) const {
    if (held && held->value.version < swap.expected.version) {
      presence.announce_ahead({swap.shard, swap.expected.version});
    }
    if (!held || !held->value.newer_than(swap.expected)) mirror.refresh_soon();
    swap.done({SwapOutcome::refused, held ? std::optional{held->value} : std::nullopt});
  }

  void give_up(const Error& error) const {
    mirror.report_failed_swap(swap.shard, error.message);
    mirror.refresh_soon();
    swap.done({SwapOutcome::unknown});
  }
};

void write(const Attempt& attempt, const KeyValue& held) {
  const std::string key = keys::shard(attempt.swap.shard);
  Transaction transaction{
      .conditions = {HasValue{keys::founding, attempt.founding}, HasRevision{key, held.revision}},
      .then = {Put{key, encode(attempt.swap.next)}},
      .otherwise = attempt.reads()};
  // An etcd that was rolled back hands out the same revisions again.
  if (held.revision != 0) transaction.conditions.emplace_back(HasValue{key, held.value});
  attempt.mirror.transact(transaction, attempt.time_left(), [attempt](const Result<TransactionReply>& reply) {
    if (!reply) return attempt.give_up(reply.error());
    if (!reply->succeeded) return attempt.refuse(attempt.held_in(contents_of(*reply)));
    attempt.swap.done({SwapOutcome::swapped, attempt.swap.next});
  });
}

// The caller can know a record before the mirror does, but not its revision.
void read_then_write(const Attempt& attempt) {
  attempt.mirror.transact({.then = attempt.reads()}, attempt.time_left(),
                          [attempt](const Result<TransactionReply>& reply) {
                            if (!reply) return attempt.give_up(reply.error());
                            const auto held = attempt.held_in(contents_of(*reply));
                            if (!held || held->value != attempt.swap.expected) return attempt.refuse(held);
                            write(attempt, held->raw);
                          });
}

}  // namespace

void run_swap(Mirror& mirror, Presence& presence, Swap swap) {
  INVARIANT(swap.next.includes(swap.next.leader));
  mirror.update_view();
  const SharedView& view = mirror.view();
  const Contents& contents = mirror.contents();
  if (!view || view->store_lost || !contents.founding || !contents.first_placement ||
      swap.shard >= view->shards) {
    if (const auto& loss = mirror.builder().loss()) mirror.report_failed_swap(swap.shard, *loss);
    return swap.done({SwapOutcome::refused});
  }
  ShardRecord implied = founding_records({contents.first_placement->value.holders[swap.shard]}).front();
  const Attempt attempt{mirror,
                        presence,
                        std::move(swap),
                        contents.founding->raw.value,
                        std::move(implied),
                        boot_clock().now() + call_timeout};
  const auto held = attempt.held_in(contents);
  if (held && held->value == attempt.swap.expected) return write(attempt, held->raw);
  read_then_write(attempt);
}

}  // namespace bloomery::etcd
