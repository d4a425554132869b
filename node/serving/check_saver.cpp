#include "node/serving/check_saver.hpp"

#include <algorithm>
#include <utility>

#include "node/storage/checkpoint/checkpoint_format.hpp"

namespace bloomery::node {
namespace {

constexpr Duration least_between_passes = 30s;

// Some hundred times what it costs to save one partition's counts.
constexpr Duration pause_per_partition = 1ms;

constexpr std::size_t saved_per_tick = 1024;
constexpr std::size_t saved_per_tick_of_a_stop = 32 * saved_per_tick;
constexpr std::size_t counts_worth_a_call = 256;
constexpr Duration longest_call_with_counts = 1s;

bool may_save_checks(const ThreadContext& context) {
  return context.view->version != oldest_version && !context.condition.shortage;
}

void write_checks(HostedShard& shard, const std::vector<PartitionChecks>& partitions) {
  job::WritePages write;
  write.records.reserve(partitions.size());
  for (const PartitionChecks& one : partitions) write.records.push_back(checkpoint::checks_record(one));
  shard.context.submit(shard.id, std::move(write));
  shard.context.checkpoints.unflushed_checks = shard.id;
}

}  // namespace

void CheckSaver::on_tick() {
  if (!next_pass_at_) next_pass_at_ = context_.time.awake() + least_between_passes;
  if (!pass_ && !stopping_ && context_.time.awake() >= *next_pass_at_) begin_pass();
  if (pass_) advance(*pass_);
}

void CheckSaver::on_written(std::uint64_t serial) {
  if (awaited_flush_ == serial) awaited_flush_.reset();
}

void CheckSaver::begin_stop() {
  if (std::exchange(stopping_, true)) return;
  begin_pass();
  if (pass_) advance(*pass_);
}

void CheckSaver::begin_pass() {
  pass_ = Pass{};
  for (Shard& shard : shards_)
    shard.left = shard.hosted->machine.loaded() ? shard.hosted->state().partitions().checks().unsaved() : 0;
}

void CheckSaver::advance(Pass& pass) {
  std::size_t allowed = stopping_ ? saved_per_tick_of_a_stop : saved_per_tick;
  for (; pass.next_shard < shards_.size(); ++pass.next_shard) {
    Shard& shard = shards_[pass.next_shard];
    if (shard.left > 0 && shard.hosted->machine.loaded()) {
      const std::size_t count = std::min(shard.left, allowed);
      const PartitionTable& table = shard.hosted->state().partitions();
      save(shard, table.checks().take_unsaved(table.resident(), count));
      allowed -= count;
      pass.saved += count;
      shard.left -= count;
      if (shard.left > 0) return;
    }
    send(shard);
  }
  end_pass(pass.saved);
}

void CheckSaver::end_pass(std::size_t saved) {
  pass_.reset();
  next_pass_at_ = context_.time.awake() +
                  std::max(least_between_passes, pause_per_partition * static_cast<std::int64_t>(saved));
  if (!may_save_checks(context_)) return;
  if (const std::optional<ShardId> shard = std::exchange(context_.checkpoints.unflushed_checks, {}))
    awaited_flush_ = context_.submit(*shard, job::WritePages{.flush = true});
}

void CheckSaver::save_evicted() {
  for (Shard& shard : shards_) {
    if (shard.hosted->machine.loaded())
      save(shard, shard.hosted->state().partitions().checks().take_evicted());
  }
}

void CheckSaver::save(Shard& shard, const std::vector<PartitionChecks>& partitions) {
  if (partitions.empty() || !may_save_checks(context_)) return;
  write_checks(*shard.hosted, partitions);
  shard.unsent.insert(shard.unsent.end(), partitions.begin(), partitions.end());
  if (shard.unsent.size() >= counts_worth_a_call) send(shard);
}

void CheckSaver::send(Shard& shard) {
  if (shard.unsent.empty()) return;
  const request::NoteChecks note{std::exchange(shard.unsent, {})};
  for (const NodeId node : shard.hosted->record().in_sync) {
    const Member* member = context_.view->member(node);
    if (node == context_.self || member == nullptr) continue;
    client_.ask(*member, shard.hosted->id, note, context_.time.now() + longest_call_with_counts,
                [](const Response& /*a_later_note_makes_up_for_it*/) {});
  }
}

void CheckSaver::take(HostedShard& shard, const std::vector<PartitionChecks>& partitions) {
  if (!shard.machine.loaded() || !may_save_checks(shard.context)) return;
  const PartitionTable& table = shard.state().partitions();
  std::vector<PartitionChecks> news;
  for (const PartitionChecks& one : partitions) {
    if (const auto found = table.resident().find(one.id); found != table.resident().end()) {
      if (found->second.checked.checks >= one.counts.checks) continue;
      found->second.checked = one.counts;
    } else if (table.knows(one.id.filter)) {
      continue;  // no later drop would erase the record
    }
    news.push_back(one);
  }
  if (!news.empty()) write_checks(shard, news);
}

}  // namespace bloomery::node
