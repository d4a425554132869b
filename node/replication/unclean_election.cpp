#include "node/replication/unclean_election.hpp"

#include <algorithm>

namespace bloomery::node {
namespace {

constexpr Duration fence_timeout = 5s;

}  // namespace

UncleanElection::UncleanElection(const Group& group, const Log& log, LocalCopy& copy, StateMachine& machine)
    : group_(group),
      log_(log),
      copy_(copy),
      machine_(machine),
      from_(group_.record()),
      next_{
          from_.version + 1, std::max(from_.epoch, group_.mark().epoch) + 1, context_.self, {context_.self}},
      started_(context_.time.awake()) {
  copy_.fence(next_.epoch);
}

void UncleanElection::on_swap(std::uint64_t serial, SwapOutcome outcome) {
  if (step_ != Step::swapping || serial != awaited_) return;
  step_ = outcome == SwapOutcome::swapped ? Step::unloading : Step::failed;
}

bool UncleanElection::awaits_salvage(std::uint64_t serial) const {
  return step_ == Step::salvaging && serial == awaited_ && group_.record() == next_;
}

void UncleanElection::on_salvaged() {
  copy_.on_installed();
  step_ = Step::ready;
}

void UncleanElection::on_damage(std::uint64_t serial) {
  if (step_ == Step::salvaging && serial == awaited_) step_ = Step::failed;
}

UncleanElection::Step UncleanElection::advance() {
  if (group_.record() != from_ && group_.record() != next_) return Step::failed;
  if (step_ == Step::fencing) {
    if (context_.time.since(started_) >= fence_timeout) return Step::failed;
    if (context_.view->mark(group_.shard).epoch < next_.epoch) return step_;
    awaited_ = group_.swap(next_);
    step_ = Step::swapping;
  } else if (step_ == Step::unloading) {
    // A snapshot without the log that follows it is no state of the shard.
    if (machine_.loaded() && copy_.completeness() != Completeness::incomplete) return step_ = Step::ready;
    if (machine_.loaded()) copy_.unload();
    if (copy_.erasing() || log_.writing()) return step_;
    awaited_ = machine_.salvage();
    step_ = Step::salvaging;
  }
  return step_;
}

}  // namespace bloomery::node
