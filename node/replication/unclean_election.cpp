#include "node/replication/unclean_election.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::node {
namespace {

constexpr Duration fence_timeout = 5s;

}  // namespace

UncleanElection::UncleanElection(Core& core)
    : from_(core.record),
      next_{from_.version + 1,
            std::max(from_.epoch, core.mark().epoch) + 1,
            core.context.self,
            {core.context.self}},
      started_(core.context.awake) {
  core.fence(next_.epoch);
}

void UncleanElection::on_swap(std::uint64_t serial, SwapOutcome outcome) {
  if (step_ != Step::swapping || serial != awaited_) return;
  step_ = outcome == SwapOutcome::swapped ? Step::emptying : Step::failed;
}

void UncleanElection::on_salvaged(Core& core, std::uint64_t serial, LoadedShard salvaged) {
  if (step_ != Step::salvaging || serial != awaited_ || core.record != next_) return;
  core.adopt(std::move(salvaged));
  step_ = Step::ready;
}

void UncleanElection::on_damage(std::uint64_t serial) {
  if (step_ == Step::salvaging && serial == awaited_) step_ = Step::failed;
}

UncleanElection::Step UncleanElection::advance(Core& core) {
  if (core.record != from_ && core.record != next_) return Step::failed;
  if (step_ == Step::fencing) {
    if (core.context.since(started_) >= fence_timeout) return Step::failed;
    if (core.context.view->mark(core.shard).epoch < next_.epoch) return step_;
    awaited_ = core.swap(next_);
    step_ = Step::swapping;
  } else if (step_ == Step::emptying) {
    // A snapshot without the log that follows it is no state of the shard.
    if (core.has_data() && core.standing() != Standing::incomplete) return step_ = Step::ready;
    if (core.has_data()) core.set_aside();
    if (core.wiping() || core.log.writing()) return step_;
    awaited_ = core.next_serial();
    core.submit(awaited_, job::Salvage{core.context.view->shards, &core.context.memory});
    step_ = Step::salvaging;
  }
  return step_;
}

}  // namespace bloomery::node
