#include "node/serving/host.hpp"

#include <algorithm>
#include <utility>

#include "common/cluster/upgrade.hpp"
#include "common/protocol/call_frame.hpp"
#include "node/serving/evictor.hpp"
#include "node/serving/well_formed.hpp"

namespace bloomery::node {
namespace {

// A longer gap between ticks is a pause of this process.
constexpr Duration longest_tick = 5 * timing::tick;

Response refusal(const Core& core) {
  if (core.current() || core.record.in_sync != std::vector{core.site.self})
    return response::NotLeader{core.record};
  if (!core.damage().empty()) {
    return make_error(ErrorCode::unavailable, "shard {} is damaged, and has no other replica: {}", core.shard,
                      core.damage());
  }
  return make_error(
      ErrorCode::unavailable,
      "shard {} has only one replica, on {}, which is incomplete or an older copy; start that node "
      "with its current data, or run `bloomery cluster recover`",
      core.shard, core.name_of(core.site.self));
}

}  // namespace

Host::Host(const Setup& setup, const Clock& clock, MemoryBudget& memory, SharedView view,
           std::map<ShardId, RecoveredShard> shards)
    : site_{.self = setup.self,
            .clock = clock,
            .memory = memory,
            .tuning = setup.tuning,
            .view = std::move(view),
            .random = std::mt19937_64{setup.seed},
            .awake = Instant{1h}},
      client_(clock, *this, site_.random_id()),
      ticked_at_(clock.now()) {
  client_.on_view(site_.view);
  for (auto& [id, recovered] : shards) {
    shards_[id] = std::make_unique<Shard>(site_, id, std::move(recovered), setup.stopped_cleanly);
  }
}

void Host::on_call(Call call, ReplyTo reply_to) {
  const auto answer = [&](Response response) {
    site_.out.replies.emplace_back(std::move(reply_to),
                                   Reply{.id = call.id, .response = std::move(response)});
  };
  const auto found = shards_.find(call.shard);
  if (found == shards_.end() || !well_formed(*call.request)) {
    return answer(
        make_error(ErrorCode::invalid_request, "a node got a malformed call for shard {}", call.shard));
  }
  // A caller may hear of a rise before this node does, and an old one does not ask at all (R21).
  if (!can_ask(site_.view->version, call.request)) {
    Error refusal = needs_upgrade(*site_.view);
    return answer(std::holds_alternative<request::Digest>(*call.request) ? Response{std::move(refusal)}
                                                                         : response::Busy{});
  }
  Shard& shard = *found->second;
  if (std::holds_alternative<request::Inspect>(*call.request)) return answer(shard.replica.report());
  if (const auto* order = std::get_if<request::TakeLead>(&*call.request)) {
    stir(shard);
    return answer(shard.replica.on_take_lead(*order));
  }
  if (std::holds_alternative<request::Census>(*call.request)) {
    return shard.census.on_call(shard.replica, std::move(call), std::move(reply_to));
  }
  if (const auto* check = std::get_if<request::Check>(&*call.request); check != nullptr && shard.desk) {
    shard.replica.core().state().prefetch(check->keys);
    return checks_.push_back({&shard, std::move(call), std::move(reply_to)});
  }
  hand_to_desk(shard, std::move(call), std::move(reply_to));
  if (shard.desk) stir(shard);
}

void Host::hand_to_desk(Shard& shard, Call&& call, ReplyTo&& reply_to) {
  if (shard.desk) return shard.desk->on_call(std::move(call), std::move(reply_to));
  site_.out.replies.emplace_back(std::move(reply_to),
                                 Reply{.id = call.id, .response = refusal(shard.replica.core())});
}

void Host::on_message(const Envelope& envelope) {
  Shard* shard = stir(envelope.shard);
  if (shard == nullptr || !well_formed(envelope)) return;
  shard->replica.on_message(envelope);
  match_desk_to_role(*shard);
  if (const auto* reserved = std::get_if<message::Reserved>(&envelope.message);
      reserved != nullptr && shard->desk) {
    shard->desk->proposer().on_reserved(envelope.from, *reserved);
  }
}

void Host::on_reply(Reply reply) { client_.on_reply(std::move(reply)); }

void Host::on_closed(NodeId node) { client_.on_closed(node); }

void Host::on_disk(DiskResult result) {
  if (site_.checkpointing) stir(*shards_.at(*site_.checkpointing));
  Shard& shard = *stir(result.shard);
  if (shard.census.on_disk(shard.replica, result)) return;
  if (auto* page = std::get_if<StoredPage>(&result.outcome); page != nullptr && shard.desk) {
    return shard.desk->on_listings_read(result.serial, *page);
  }
  shard.replica.on_disk(std::move(result));
  match_desk_to_role(shard);
}

void Host::on_swap(const Swap& swap, const SwapResult& result) {
  Shard& shard = *stir(swap.shard);
  shard.replica.on_swap(swap, result);
  match_desk_to_role(shard);
}

void Host::on_view(SharedView view) {
  if (view->id != site_.view->id) return;
  site_.view = std::move(view);
  client_.on_view(site_.view);
  for (const auto& [id, shard] : shards_) {
    stir(*shard);
    shard->replica.on_view();
    match_desk_to_role(*shard);
  }
}

void Host::on_tick(std::optional<DiskShortage> shortage) {
  const Instant now = site_.clock.now();
  site_.awake += std::min(now - std::exchange(ticked_at_, now), longest_tick);
  site_.condition.shortage = shortage;
  site_.heartbeat_due = now >= next_heartbeat_;
  if (site_.heartbeat_due) next_heartbeat_ = now + timing::heartbeat - timing::tick / 2;
  ticked_ = true;
  client_.on_tick();
  for (const auto& [id, shard] : shards_) {
    stir(*shard);
    shard->replica.on_tick();
    if (shard->desk) shard->desk->on_tick();
  }
}

Outbox Host::take_outbox() {
  for (auto& [shard, call, reply_to] : checks_) {
    hand_to_desk(*shard, std::move(call), std::move(reply_to));
    if (shard->replica.core().fetcher.has_wishes()) stir(*shard);
  }
  checks_.clear();
  for (Shard* shard : stirred_) advance(*shard);
  if (!site_.out.unfinished) stirred_.clear();
  for (Shard* shard : stirred_) shard->stirred = true;
  if (ticked_ || site_.condition.stopping) report_marks();
  if (std::exchange(ticked_, false) && memory_is_tight(site_)) evict();
  Outbox taken = std::exchange(site_.out, {});
  site_.out.replies.reserve(taken.replies.size());
  return taken;
}

void Host::report_marks() {
  for (const auto& [id, shard] : shards_) {
    const LogPosition mark = shard->replica.core().mark();
    if (std::exchange(shard->stored_mark, mark) < mark) site_.out.marks.emplace(id, mark);
  }
}

void Host::evict() {
  std::vector<Core*> cores;
  for (const auto& [id, shard] : shards_) {
    if (shard->replica.core().has_data()) cores.push_back(&shard->replica.core());
  }
  make_room(site_, cores);
}

bool Host::still_needed() const {
  return std::ranges::any_of(shards_, [](const auto& shard) { return shard.second->replica.still_needed(); });
}

bool Host::vouches_for_logs() const {
  return std::ranges::none_of(shards_, [](const auto& shard) {
    const Core& core = shard.second->replica.core();
    return core.standing() == Standing::suspect || core.standing() == Standing::behind ||
           !core.damage().empty();
  });
}

void Host::send(const Member& node, const Call& call) { site_.out.calls.emplace_back(node.id, call); }

Host::Shard* Host::stir(ShardId id) {
  const auto found = shards_.find(id);
  if (found == shards_.end()) return nullptr;
  stir(*found->second);
  return found->second.get();
}

void Host::stir(Shard& shard) {
  if (!std::exchange(shard.stirred, true)) stirred_.push_back(&shard);
}

void Host::match_desk_to_role(Shard& shard) {
  const Leader* leader = shard.replica.leader();
  if (shard.desk && (leader == nullptr || shard.desk->epoch() != shard.replica.core().record.epoch)) {
    shard.desk->close();
    shard.desk.reset();
  }
  if (!shard.desk && leader != nullptr) shard.desk.emplace(shard.replica.core(), *leader, client_);
}

void Host::advance(Shard& shard) {
  shard.stirred = false;
  std::vector<Replica::Applied> applied = shard.replica.apply();
  match_desk_to_role(shard);
  if (shard.desk) {
    for (Replica::Applied& entry : applied) shard.desk->proposer().on_applied(std::move(entry));
    shard.desk->resume();
  }
  shard.replica.flush();
}

}  // namespace bloomery::node
