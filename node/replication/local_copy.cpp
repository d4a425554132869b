#include "node/replication/local_copy.hpp"

#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::node {
namespace {

constexpr Duration idle_log = 1s;

}  // namespace

LocalCopy::LocalCopy(Group& group, Log& log, StateMachine& machine, const RecoveredLog& recovered,
                     bool stopped_cleanly)
    : group_(group),
      log_(log),
      machine_(machine),
      session_(context_.random_id()),
      damage_(recovered.damage),
      reach_(recovered.reach()) {
  // Only a founder may take a shard that was never written for an empty one (R13).
  if (!recovered.meta && std::ranges::count(context_.view->founders, context_.self) == 0) machine.unload();
  if (machine.loaded()) {
    completeness_ = stopped_cleanly ? Completeness::whole : Completeness::suspect;
    return;
  }
  has_unused_data_ = !damage_.empty() || log.incomplete_on_disk();
  log_frozen_ = !damage_.empty() || (recovered.meta && recovered.meta->last > 0);
  if (!damage_.empty()) group.report(Severity::warning, "damaged: {}", damage_);
}

Completeness LocalCopy::completeness() const {
  return completeness_ == Completeness::whole && log_.incomplete_on_disk() ? Completeness::incomplete
                                                                           : completeness_;
}

void LocalCopy::fall_behind() {
  completeness_ = Completeness::behind;
  session_ = context_.random_id();
}

void LocalCopy::on_installed() {
  INVARIANT(completeness_ == Completeness::empty && !erase_due_);
  damage_.clear();
  has_unused_data_ = log_frozen_ = false;
  installed_in_ = group_.record().epoch;
  log_.restart_at(machine_.applied());
  completeness_ = Completeness::incomplete;
  session_ = context_.random_id();
}

void LocalCopy::unload(std::string damage) {
  reach_ = reach();
  drop_data();
  has_unused_data_ = log_frozen_ = true;
  damage_ = std::move(damage);
  if (!damage_.empty()) group_.report(Severity::warning, "damaged: {}", damage_);
}

void LocalCopy::discard() {
  drop_data();
  damage_.clear();
  reach_ = 0;
  has_unused_data_ = log_frozen_ = false;
  erase_due_ = true;
}

void LocalCopy::drop_data() {
  group_.raise_mark(log_.position_at(log_.commit()));
  if (machine_.loaded()) session_ = context_.random_id();
  machine_.unload();
  dropped_at_serial_ = context_.last_serial;
  completeness_ = Completeness::empty;
  log_.restart_at({});
}

void LocalCopy::fence(Epoch epoch) {
  group_.raise_mark({epoch, 0});
  log_.force_write();
}

void LocalCopy::on_tick() {
  if (!context_.condition.stopping && context_.time.since(log_.written_at()) < idle_log) return;
  if (!written()) log_.force_write();
}

bool LocalCopy::written() const {
  // A sole replica has no peer to remember, and none that could cut its log.
  if (context_.view->replicas == 1) return true;
  const LogPosition mark = group_.mark();
  const bool beyond_log = mark > log_.last();
  return !log_.unwritten(beyond_log && mark > context_.view->mark(group_.shard) ? mark : LogPosition{});
}

void LocalCopy::persist() {
  if (log_frozen_) return;
  const bool incomplete = completeness_ == Completeness::incomplete || completeness_ == Completeness::empty;
  if (auto write = log_.take_write(group_.record(), incomplete, group_.mark(), context_.last_serial + 1)) {
    context_.output.submit(group_.shard, context_.next_serial(), *std::move(write));
  }
  if (erase_due_ && log_.settled()) {
    INVARIANT(log_.incomplete_on_disk());
    erase_due_ = false;
    machine_.erase_checkpoint();
  }
}

}  // namespace bloomery::node
