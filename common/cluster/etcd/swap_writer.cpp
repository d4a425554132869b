#include "common/cluster/etcd/swap_writer.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/cluster/placement.hpp"

namespace bloomery::etcd {
namespace {

constexpr std::size_t conditions_of_a_swap = 2;
constexpr std::size_t swaps_in_a_batch = most_operations - conditions_of_a_swap - 1;

// With more, a slow etcd would answer none of them in time.
constexpr std::size_t batches_at_once = 2;

using HeldRecord = std::optional<Stored<ShardRecord>>;

// `implied` is the record of a shard that has no key.
Stored<ShardRecord> record_in(const Contents& contents, ShardId shard, const ShardRecord& implied) {
  const auto held = contents.records.find(shard);
  return held == contents.records.end() ? Stored<ShardRecord>{.value = implied} : held->second;
}

}  // namespace

// No shard is in it twice.
struct SwapWriter::Batch {
  struct Item {
    RecordSwap swap;
    ShardRecord implied;
    Stored<ShardRecord> held;
  };

  std::string founding;  // names the cluster and its last restore
  std::vector<Item> items;

  // Whether `contents` are of the store that the batch was meant for.
  [[nodiscard]] bool belongs_to(const Contents& contents) const {
    return contents.readable() && contents.founding && contents.founding->raw.value == founding;
  }
};

void SwapWriter::add(const std::vector<RecordSwap>& swaps) {
  const Instant now = boot_clock().now();
  for (const RecordSwap& swap : swaps) {
    INVARIANT(swap.next.includes(swap.next.leader));
    waiting_.push_back({swap, now});
  }
  advance();
}

void SwapWriter::advance() {
  while (batches_ < batches_at_once && !waiting_.empty()) {
    const SharedBatch batch = next_batch();
    if (batch->items.empty()) continue;
    ++batches_;
    const auto mirrored = [](const Batch::Item& item) { return item.held.value == item.swap.expected; };
    std::ranges::all_of(batch->items, mirrored) ? write(batch) : read_then_write(batch);
  }
}

SwapWriter::SharedBatch SwapWriter::next_batch() {
  mirror_.update_view();
  const SharedView& view = mirror_.view();
  const Contents& contents = mirror_.contents();
  const Instant now = boot_clock().now();
  auto batch = std::make_shared<Batch>();
  if (contents.founding) batch->founding = contents.founding->raw.value;
  std::set<ShardId> shards;
  while (!waiting_.empty() && shards.size() < swaps_in_a_batch &&
         !shards.contains(waiting_.front().swap.shard)) {
    Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    const ShardId shard = next.swap.shard;
    if (!view || view->store_lost || !contents.founding || !contents.first_placement ||
        shard >= view->shards) {
      if (const auto& loss = mirror_.builder().loss()) mirror_.report_failed_swap(shard, *loss);
      next.swap.done({SwapOutcome::refused});
    } else if (now - next.asked_at >= call_timeout) {
      // It was never sent, and its reason may have passed.
      next.swap.done({SwapOutcome::refused});
    } else {
      shards.insert(shard);
      const ShardRecord implied = founding_records({contents.first_placement->value.holders[shard]}).front();
      batch->items.push_back({std::move(next.swap), implied, record_in(contents, shard, implied)});
    }
  }
  return batch;
}

// A caller can know a record before the mirror does, but not its revision.
void SwapWriter::read_then_write(const SharedBatch& batch) {
  Transaction reads{.then = {Get{keys::founding}}};
  for (const Batch::Item& item : batch->items) {
    if (item.held.value != item.swap.expected) reads.then.emplace_back(Get{keys::shard(item.swap.shard)});
  }
  mirror_.transact(reads, call_timeout, [this, batch](const Result<TransactionReply>& reply) {
    if (!reply) return give_up(*batch, reply.error());
    const Contents contents = contents_of(*reply);
    const bool same_store = batch->belongs_to(contents);
    for (Batch::Item& item : std::exchange(batch->items, {})) {
      if (item.held.value != item.swap.expected)
        item.held = record_in(contents, item.swap.shard, item.implied);
      if (same_store && item.held.value == item.swap.expected) {
        batch->items.push_back(std::move(item));
      } else {
        refuse(item.swap, same_store ? HeldRecord{item.held} : std::nullopt);
      }
    }
    batch->items.empty() ? finish() : write(batch);
  });
}

void SwapWriter::write(const SharedBatch& batch) {
  // etcd overlooks nested writes when it enforces its quota, so one write is not nested.
  Transaction transaction{.conditions = {HasValue{keys::founding, batch->founding}},
                          .then = {Put{keys::last_swap, ""}}};
  for (const Batch::Item& item : batch->items) {
    const std::string key = keys::shard(item.swap.shard);
    const KeyValue& held = item.held.raw;
    PutIf swap{{HasRevision{key, held.revision}}, {key, encode(item.swap.next)}};
    // An etcd that was rolled back hands out the same revisions again.
    if (held.revision != 0) swap.conditions.emplace_back(HasValue{key, held.value});
    transaction.then.emplace_back(std::move(swap));
  }
  mirror_.transact(transaction, call_timeout, [this, batch](const Result<TransactionReply>& reply) {
    if (!reply) return give_up(*batch, reply.error());
    if (reply->succeeded && reply->put.size() != batch->items.size())
      return give_up(*batch, make_error(ErrorCode::unavailable, "etcd did not answer each of the swaps"));
    const Contents contents = contents_of(*reply);
    for (std::size_t i = 0; i < batch->items.size(); ++i) {
      const Batch::Item& item = batch->items[i];
      if (reply->succeeded && reply->put[i]) {
        item.swap.done({SwapOutcome::swapped, item.swap.next});
      } else if (reply->succeeded && contents.readable()) {
        refuse(item.swap, record_in(contents, item.swap.shard, item.implied));
      } else {
        refuse(item.swap, std::nullopt);
      }
    }
    finish();
  });
}

// `held` was read after the swap was asked for, and is empty if the store is another.
void SwapWriter::refuse(const RecordSwap& swap, const HeldRecord& held) const {
  if (held && held->value.version < swap.expected.version) {
    presence_.announce_ahead({swap.shard, swap.expected.version});
  }
  if (!held || !held->value.newer_than(swap.expected)) mirror_.refresh_soon();
  swap.done({SwapOutcome::refused, held ? std::optional{held->value} : std::nullopt});
}

void SwapWriter::give_up(const Batch& batch, const Error& error) {
  mirror_.report_failed_swap(batch.items.front().swap.shard, error.message);
  mirror_.refresh_soon();
  for (const Batch::Item& item : batch.items) item.swap.done({SwapOutcome::unknown});
  finish();
}

void SwapWriter::finish() {
  --batches_;
  advance();
}

}  // namespace bloomery::etcd
