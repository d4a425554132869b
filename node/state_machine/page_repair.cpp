#include "node/state_machine/page_repair.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::node {
namespace {

constexpr Duration longest_leaving = 5s;

// A snapshot that was begun before a repair still meets the damage. If more do, the repair has not helped.
constexpr unsigned most_snapshot_tries = 3;
constexpr Duration snapshot_tries_kept = 24h;  // far longer than any copy takes to get as far again

}  // namespace

void PageRepair::on_scrubbed(std::uint64_t serial, const StoredDamage& damage) {
  if (!concerns_this_copy(serial) || rewrite(damage) || refill_) return;
  if (others_that_run() < context_.view->majority()) return give_up(damage.cause);
  leave(serial, damage.cause, context_.view->majority());
}

bool PageRepair::retries_snapshot(std::uint64_t serial, const std::string& cause,
                                  const outcome::Scrubbed& second_look) {
  if (!concerns_this_copy(serial)) return false;
  const Duration since_last = context_.time.since(std::exchange(snapshot_tried_at_, context_.time.awake()));
  if (std::exchange(snapshot_damage_, cause) != cause || since_last > snapshot_tries_kept)
    snapshot_tries_ = 0;
  if (machine_.cache().checkpoints.idle()) ++snapshot_tries_;
  if (snapshot_tries_ > most_snapshot_tries) return false;
  if (!second_look.damage || rewrite(*second_look.damage)) return true;
  if (others_that_run() == 0) return false;
  if (!refill_) leave(serial, cause, 1);
  return true;
}

void PageRepair::leave(std::uint64_t serial, const std::string& cause, std::size_t others_needed) {
  replica_.group().report(Severity::warning,
                          "the scrub found that {}; asking the other replicas to take over", cause);
  refill_ = Refill{serial, cause, context_.time.awake(), others_needed};
  replica_.set_leaving(true);
}

void PageRepair::on_tick() {
  if (!refill_) return;
  const bool wanted = concerns_this_copy(refill_->serial);
  const bool spare = replica_.has_left() && others_that_run() >= context_.view->majority();
  const bool may_ask =
      others_that_run() >= refill_->others_needed && context_.time.since(refill_->asked_at) < longest_leaving;
  if (wanted && !spare && may_ask) return;
  const Refill refill = std::exchange(refill_, std::nullopt).value_or(Refill{});
  replica_.set_leaving(false);
  if (wanted && !spare) return give_up(refill.cause);
  ++context_.repairs.from_peer;
  if (wanted) replica_.on_disk(refill.serial, outcome::Damaged{refill.cause});
}

bool PageRepair::concerns_this_copy(std::uint64_t serial) const {
  return machine_.loaded() && replica_.copy().owns_data_read_by(serial);
}

bool PageRepair::rewrite(const StoredDamage& damage) {
  ShardCache& cache = machine_.cache();
  if (!cache.shard.rewrite(damage)) return false;
  ++context_.repairs.from_memory;
  replica_.group().report(Severity::warning, "the scrub found that {}; it is being written anew from memory",
                          damage.cause);
  cache.checkpoints.hurry();
  return true;
}

std::size_t PageRepair::others_that_run() const {
  const auto other_that_runs = [this](NodeId node) {
    return node != context_.self && context_.view->alive.contains(node);
  };
  return static_cast<std::size_t>(std::ranges::count_if(replica_.group().record().in_sync, other_that_runs));
}

void PageRepair::give_up(const std::string& cause) {
  ++context_.repairs.impossible;
  replica_.group().report(
      Severity::warning, "the scrub found that {}; {}", cause,
      context_.view->replicas > 1
          ? "the shard cannot do without this replica now, so nothing is changed, and the next pass tries "
            "again"
          : "there is no good copy to repair it from, so run `bloomery backup` before this process stops");
}

}  // namespace bloomery::node
