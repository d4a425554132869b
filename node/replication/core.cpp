#include "node/replication/core.hpp"

#include "common/base/invariant.hpp"

namespace bloomery::node {

Core::Core(Site& at, ShardId id, RecoveredShard recovered, bool stopped_cleanly)
    : site(at),
      shard(id),
      record(site.view->records[shard]),
      log(recovered),
      checkpoints(recovered.checkpoint,
                  recovered.loaded && !recovered.loaded->state.changes().removed.empty()),
      session_(site.random_id()),
      damage_(std::move(recovered.damage)) {
  if (recovered.meta && recovered.meta->record.newer_than(record)) record = recovered.meta->record;

  // Only a founder may take a shard that was never written for an empty one (R13).
  if (recovered.loaded && (recovered.meta || std::ranges::count(site.view->founders, site.self) > 0)) {
    data_ = std::move(recovered.loaded);
    standing_ = stopped_cleanly ? Standing::whole : Standing::suspect;
  }
  wipe_due_ = damage_.empty() && log.incomplete_on_disk();
  if (!damage_.empty()) note(Note::Level::trouble, "damaged: {}", damage_);

  // The leases given before the restart are forgotten, so assume the worst (R10).
  for (const NodeId node : record.in_sync) {
    if (node != site.self && record.epoch > 0) grants.grant(node, record.epoch, site.clock.now());
  }
}

std::string Core::name_of(NodeId node) const {
  const Member* member = site.view->member(node);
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

Standing Core::standing() const {
  return standing_ == Standing::whole && log.incomplete_on_disk() ? Standing::incomplete : standing_;
}

void Core::fall_behind() {
  standing_ = Standing::behind;
  session_ = site.random_id();
}

void Core::install(LoadedShard snapshot) {
  INVARIANT(!data_ && !wipe_due_ && log.incomplete_on_disk());
  const LogPosition position = snapshot.state.contents().applied;
  data_ = std::move(snapshot);
  log.restart_at(position);
  checkpoints = Checkpoints{position};
  standing_ = Standing::incomplete;
  session_ = site.random_id();
}

void Core::condemn(std::string damage) {
  drop_data();
  damage_ = std::move(damage);
  note(Note::Level::trouble, "damaged: {}", damage_);
}

void Core::discard() {
  drop_data();
  damage_.clear();
  wipe_due_ = true;
}

void Core::drop_data() {
  if (data_) session_ = site.random_id();
  if (site.checkpointing == shard) site.checkpointing.reset();
  data_.reset();
  dropped_at_serial_ = serial_;
  standing_ = Standing::empty;
  log.restart_at({});
  checkpoints = Checkpoints{{}};
  fetcher = {};
}

void Core::persist() {
  if (!damage_.empty()) return;
  const bool incomplete = standing_ == Standing::incomplete || standing_ == Standing::empty;
  if (auto write = log.take_write(record, incomplete, serial_ + 1, site.awake)) {
    submit(next_serial(), *std::move(write));
  }
  if (wipe_due_ && log.settled()) {
    INVARIANT(log.incomplete_on_disk());
    wipe_due_ = false;
    static_cast<void>(write_pages({.wipe = true, .flush = true}));
  }
}

void Core::send(NodeId to, Message message) const {
  site.out.messages.emplace_back(to, Envelope{shard, site.self, record, std::move(message)});
}

std::uint64_t Core::swap(ShardRecord next) {
  next.version = record.version + 1;
  site.out.swaps.push_back({shard, next_serial(), record, std::move(next)});
  return serial_;
}

std::uint64_t Core::write_pages(job::WritePages pages) {
  ++site.queued_slices;
  submit(next_serial(), std::move(pages));
  return serial_;
}

}  // namespace bloomery::node
