#include "node/state_machine/checkpoint_scheduler.hpp"

#include <algorithm>

namespace bloomery::node {
namespace {

// A byte of checkpoint costs about as much as one of log. More log makes adds cheaper, and a start slower.
constexpr std::uint64_t log_per_page_byte = 2;

constexpr Duration longest_between_rounds = 1h;
constexpr Duration least_before_forgetting = 30s;

}  // namespace

CheckpointScheduler::CheckpointScheduler(ThreadContext& context, ShardId shard, LoadedShard& data,
                                         LogPosition position)
    : context_(context),
      shard_(shard),
      state_(data.state),
      checkpointer_(data.checkpointer),
      synced_{position, 0},
      replayed_drop_(!state_.partitions().changes().removed.empty()) {}

CheckpointScheduler::~CheckpointScheduler() {
  if (context_.checkpoints.running == shard_) context_.checkpoints.running.reset();
}

// A round rewrites every changed page of the shard, however little was dropped.
bool CheckpointScheduler::worth_reclaiming() {
  if (state_.partitions().changes().removed.empty() || context_.time.since(weighed_at_) < timing::reclaim)
    return false;
  weighed_at_ = context_.time.awake();
  return replayed_drop_ || context_.condition.shortage ||
         dropped_bytes_ >= Checkpointer::pending_bytes(state_);
}

// Only a round takes a dropped filter's name and hashes out of the log and the checkpoint.
bool CheckpointScheduler::time_to_forget() {
  if (!began_at_) began_at_ = context_.time.awake();
  if (state_.applied().index <= latest_.position.index) return false;
  const bool replies_are_gone = may_name_dropped_ && state_.catalog_replies().bytes() == 0;
  return context_.time.since(*began_at_) >=
         (replies_are_gone ? least_before_forgetting : longest_between_rounds);
}

void CheckpointScheduler::on_dropped(std::uint64_t bytes) {
  dropped_bytes_ += bytes;
  worthwhile_bytes_ = 0;
}

bool CheckpointScheduler::due(const Log& log) {
  if (hurried_ || state_.partitions().replies().need_round() || worth_reclaiming() || time_to_forget())
    return true;
  // Replies that have expired lie on the disk in vain, as the log does.
  const std::uint64_t logged = log.offset_at(state_.applied().index) - latest_.log_offset +
                               state_.partitions().changes().expired_bytes;
  if (logged < std::max<std::uint64_t>(worthwhile_bytes_, context_.tuning.checkpoint_log_bytes)) return false;
  // An imported page changes once, so waiting saves no write, and would only let the log grow.
  const std::uint64_t pending = Checkpointer::pending_bytes(state_);
  worthwhile_bytes_ =
      log_per_page_byte * (pending - std::min(pending, state_.partitions().changes().loaded_bytes));
  return logged >= worthwhile_bytes_;
}

void CheckpointScheduler::advance(const Log& log) {
  if (!checkpointer_.running()) {
    if (closing_write_) return;
    awaits_turn_ = awaits_turn_ || due(log);
    if (!awaits_turn_ || context_.checkpoints.running) return;
    awaits_turn_ = false;
    context_.checkpoints.running = shard_;
    latest_ = {state_.applied(), log.offset_at(state_.applied().index)};
    weighed_at_ = context_.time.awake();
    worthwhile_bytes_ = 0;
    dropped_bytes_ = 0;
    replayed_drop_ = false;
    hurried_ = false;
    began_at_ = context_.time.awake();
    may_name_dropped_ = (may_name_dropped_ || !state_.partitions().changes().removed.empty()) &&
                        state_.catalog_replies().bytes() > 0;
    checkpointer_.start(state_);
  }
  // A partition is begun only when the queue has room for most of it, as writes wait until it is captured.
  const bool holding = checkpointer_.holds_state();
  if (context_.checkpoints.slices >
      (holding ? context_.tuning.queued_slices : context_.tuning.queued_slices / 8)) {
    if (holding && !stalled_at_) stalled_at_ = context_.time.awake();
    return;
  }
  stalled_at_.reset();
  // One slice a turn, so that a check waits for no more than that.
  const std::uint64_t serial =
      context_.submit(shard_, checkpointer_.next_slice(state_, context_.tuning.slice_bytes));
  if (checkpointer_.holds_state()) context_.out.unfinished = true;
  if (checkpointer_.running()) return;
  closing_write_ = serial;
  context_.checkpoints.running.reset();
}

void CheckpointScheduler::on_written(std::uint64_t serial) {
  if (closing_write_ != serial) return;
  closing_write_.reset();
  synced_ = latest_;
  state_.on_saved();
}

}  // namespace bloomery::node
