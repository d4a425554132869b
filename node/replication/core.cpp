#include "node/replication/core.hpp"

#include "common/base/invariant.hpp"

namespace bloomery::node {
namespace {

constexpr Duration idle_log = 1s;

}  // namespace

Core::Core(ThreadContext& at, ShardId id, RecoveredShard recovered, bool stopped_cleanly)
    : context(at),
      shard(id),
      record(context.view->records[shard]),
      log(recovered),
      checkpoints(recovered.checkpoint,
                  recovered.loaded && !recovered.loaded->state.partitions().changes().removed.empty()),
      session_(context.random_id()),
      damage_(std::move(recovered.damage)),
      mark_(context.view->mark(shard)),
      reach_(recovered.reach()) {
  if (recovered.meta) raise_mark(recovered.meta->mark);
  if (recovered.meta && recovered.meta->record.newer_than(record)) record = recovered.meta->record;

  // Only a founder may take a shard that was never written for an empty one (R13).
  if (recovered.loaded && (recovered.meta || std::ranges::count(context.view->founders, context.self) > 0)) {
    data_ = std::move(recovered.loaded);
    standing_ = stopped_cleanly ? Standing::whole : Standing::suspect;
  }
  has_remains_ = !data_ && (!damage_.empty() || log.incomplete_on_disk());
  log_frozen_ = !data_ && (!damage_.empty() || (recovered.meta && recovered.meta->last > 0));
  if (!damage_.empty()) note(Note::Level::trouble, "damaged: {}", damage_);

  // The leases given before the restart are forgotten, so assume the worst (R10).
  for (const NodeId node : record.in_sync) {
    if (node != context.self && record.epoch > 0) grants.grant(node, record.epoch, context.clock.now());
  }
}

std::string Core::name_of(NodeId node) const {
  const Member* member = context.view->member(node);
  return member != nullptr ? member->name : fmt::format("{:016x}", node);
}

const ShardState& Core::state() const {
  INVARIANT(data_.has_value());
  return data_->state;
}

ShardState& Core::state() {
  INVARIANT(data_.has_value());
  return data_->state;
}

Checkpointer& Core::checkpointer() {
  INVARIANT(data_.has_value());
  return data_->checkpointer;
}

LoadedShard& Core::data() {
  INVARIANT(data_.has_value());
  return *data_;
}

EpochHistory Core::history() const {
  EpochHistory history = state().history();
  for (LogIndex index = applied() + 1; index <= log.last().index; ++index) history.include(*log.at(index));
  return history;
}

void Core::fence(Epoch epoch) {
  raise_mark({epoch, 0});
  log.record_commit();
}

void Core::save_mark() {
  // A sole replica has no peer to remember, and none that could cut its log.
  if (context.view->replicas == 1) return;
  if (!context.condition.stopping && context.since(log.written_at()) < idle_log) return;
  if (log.owes(mark_ > context.view->mark(shard) ? mark_ : LogPosition{})) log.record_commit();
}

bool Core::current() const { return complete(standing()) && !short_of_mark(); }

Standing Core::standing() const {
  return standing_ == Standing::whole && log.incomplete_on_disk() ? Standing::incomplete : standing_;
}

void Core::fall_behind() {
  standing_ = Standing::behind;
  session_ = context.random_id();
}

void Core::install(LoadedShard snapshot) {
  INVARIANT(!data_ && !wipe_due_ && log.incomplete_on_disk());
  adopt(std::move(snapshot));
}

void Core::adopt(LoadedShard salvaged) {
  const LogPosition position = salvaged.state.applied();
  data_ = std::move(salvaged);
  damage_.clear();
  has_remains_ = log_frozen_ = false;
  installed_in_ = record.epoch;
  log.restart_at(position);
  checkpoints = Checkpoints{position};
  standing_ = Standing::incomplete;
  session_ = context.random_id();
}

void Core::condemn(std::string damage) {
  set_aside();
  damage_ = std::move(damage);
  note(Note::Level::trouble, "damaged: {}", damage_);
}

void Core::set_aside() {
  reach_ = reach();
  drop_data();
  has_remains_ = log_frozen_ = true;
}

void Core::discard() {
  drop_data();
  damage_.clear();
  reach_ = 0;
  has_remains_ = log_frozen_ = false;
  wipe_due_ = true;
}

void Core::drop_data() {
  mark_ = mark();
  if (data_) session_ = context.random_id();
  if (context.checkpointing == shard) context.checkpointing.reset();
  data_.reset();
  dropped_at_serial_ = serial_;
  standing_ = Standing::empty;
  log.restart_at({});
  checkpoints = Checkpoints{{}};
  fetcher = {};
}

void Core::persist() {
  if (log_frozen_) return;
  const bool incomplete = standing_ == Standing::incomplete || standing_ == Standing::empty;
  if (auto write = log.take_write(record, incomplete, mark_, serial_ + 1, context.awake)) {
    submit(next_serial(), *std::move(write));
  }
  if (wipe_due_ && log.settled()) {
    INVARIANT(log.incomplete_on_disk());
    wipe_due_ = false;
    static_cast<void>(write_pages({.wipe = true, .flush = true}));
  }
}

void Core::send(NodeId to, Message message) const {
  context.out.messages.emplace_back(to, Envelope{shard, context.self, record, std::move(message), mark()});
}

std::uint64_t Core::swap(ShardRecord next) {
  next.version = record.version + 1;
  context.out.swaps.push_back({shard, next_serial(), record, std::move(next)});
  return serial_;
}

std::uint64_t Core::write_pages(job::WritePages pages) {
  ++context.queued_slices;
  submit(next_serial(), std::move(pages));
  return serial_;
}

}  // namespace bloomery::node
