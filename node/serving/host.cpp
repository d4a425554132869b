#include "node/serving/host.hpp"

#include <algorithm>
#include <utility>

#include "common/cluster/upgrade.hpp"
#include "common/protocol/shard_call.hpp"
#include "node/state_machine/evictor.hpp"

namespace bloomery::node {
namespace {

Response refusal(const HostedShard& shard) {
  if (shard.replica.copy().current() || shard.record().in_sync != std::vector{shard.context.self})
    return response::NotLeader{shard.record()};
  if (!shard.replica.copy().damage().empty()) {
    return make_error(ErrorCode::unavailable, "shard {} is damaged, and has no other replica: {}", shard.id,
                      shard.replica.copy().damage());
  }
  return make_error(
      ErrorCode::unavailable,
      "shard {} has only one replica, on {}, which is incomplete or an older copy; start that node "
      "with its current data, or run `bloomery cluster recover`",
      shard.id, shard.replica.group().name_of(shard.context.self));
}

}  // namespace

Host::Host(const Setup& setup, const Clock& clock, MemoryBudget& memory, SharedView view,
           std::map<ShardId, RecoveredShard> shards)
    : context_{{.self = setup.self,
                .options = setup.tuning.replication,
                .time = TickClock{clock},
                .view = std::move(view),
                .random = std::mt19937_64{setup.seed},
                .output = out_},
               memory,
               setup.tuning,
               out_},
      client_(clock, *this, context_.random_id()) {
  client_.on_view(context_.view);
  for (auto& [id, recovered] : shards) add_shard(id, std::move(recovered), setup.stopped_cleanly);
}

void Host::add_shard(ShardId id, RecoveredShard recovered, bool stopped_cleanly) {
  shards_[id] = std::make_unique<Shard>(context_, id, std::move(recovered), stopped_cleanly);
  awake_.push_back(shards_[id].get());
  check_saver_.add_shard(*shards_[id]);
}

void Host::on_call(Call call, ReplyTo reply_to) {
  const auto answer = [&](Response response) {
    out_.replies.emplace_back(std::move(reply_to), Reply{.id = call.id, .response = std::move(response)});
  };
  const auto found = shards_.find(call.shard);
  if (found == shards_.end() || !is_valid(*call.request)) {
    return answer(
        make_error(ErrorCode::invalid_request, "a node got a malformed call for shard {}", call.shard));
  }
  // A caller may hear of a rise before this node does, and an old one does not ask at all (R21).
  if (!can_ask(context_.view->version, call.request)) {
    Error refusal = needs_upgrade(*context_.view);
    return answer(std::holds_alternative<request::Digest>(*call.request) ? Response{std::move(refusal)}
                                                                         : response::Busy{});
  }
  Shard& shard = *found->second;
  if (traits_of(*call.request).answered_by == request::any_replica) {
    mark_ready(shard);
    shard.replica_service.on_call(shard, call, std::move(reply_to));
    return match_service_to_role(shard);
  }
  if (const auto* check = std::get_if<request::Check>(&*call.request); check != nullptr && shard.service) {
    check->prefetch(shard.state());
    return checks_.push_back({&shard, std::move(call), std::move(reply_to)});
  }
  hand_to_service(shard, std::move(call), std::move(reply_to));
  if (shard.service) mark_ready(shard);
}

void Host::hand_to_service(Shard& shard, Call&& call, ReplyTo&& reply_to) {
  wake(shard);
  if (shard.service) return shard.service->on_call(std::move(call), std::move(reply_to));
  out_.replies.emplace_back(std::move(reply_to), Reply{.id = call.id, .response = refusal(shard)});
}

void Host::on_message(const Envelope& envelope) {
  Shard* shard = mark_ready(envelope.shard);
  if (shard == nullptr || !shard->on_message(envelope)) return;
  match_service_to_role(*shard);
  if (const auto* reserved = std::get_if<message::Reserved>(&envelope.message);
      reserved != nullptr && shard->service) {
    shard->service->proposer().on_reserved(envelope.from, *reserved);
  }
}

void Host::on_message(const Heartbeats& heartbeats) {
  const Instant now = context_.time.now();
  HeartbeatReplies replies{context_.self, heartbeats.sent_at};
  replies.shards.reserve(heartbeats.shards.size());
  for (const Heartbeat& heartbeat : heartbeats.shards) {
    if (idle_.on_heartbeat(heartbeats, heartbeat, now)) {
      replies.shards.push_back({heartbeat.shard, heartbeat.epoch, true});
    } else if (Shard* shard = mark_ready(heartbeat.shard)) {
      replies.shards.push_back(
          {heartbeat.shard, heartbeat.epoch, shard->replica.on_heartbeat(heartbeats, heartbeat)});
    }
  }
  if (!replies.shards.empty()) out_.heartbeat_replies.emplace_back(heartbeats.from, std::move(replies));
}

void Host::on_message(const HeartbeatReplies& replies) {
  for (const HeartbeatReply& reply : replies.shards) {
    if (idle_.on_reply(replies, reply)) continue;
    if (Shard* shard = mark_ready(reply.shard)) shard->replica.on_reply(replies, reply);
  }
}

void Host::on_reply(Reply reply) {
  client_.on_reply(std::move(reply));
  replied_ = true;
}

void Host::mark_those_that_called() {
  for (Shard* shard : awake_) {
    if (shard->service && shard->service->awaits_other_shards()) mark_ready(*shard);
  }
}

void Host::on_closed(NodeId node) {
  context_.disconnected_at[node] = context_.time.awake();
  client_.on_closed(node);
}

void Host::on_disk(DiskResult result) {
  if (context_.checkpoints.running) mark_ready(*shards_.at(*context_.checkpoints.running));
  Shard& shard = *mark_ready(result.shard);
  if (shard.replica_service.on_disk(shard, result)) return match_service_to_role(shard);
  if (auto* page = std::get_if<StoredPage>(&result.outcome); page != nullptr && shard.service) {
    return shard.service->dispatcher().on_catalog_read(result.serial, *page);
  }
  if (auto* measured = std::get_if<outcome::ColdMeasured>(&result.outcome);
      measured != nullptr && shard.service)
    return shard.service->dispatcher().on_measured(result.serial, std::move(measured->found));
  check_saver_.on_written(result.serial);
  shard.on_disk(std::move(result));
  match_service_to_role(shard);
}

void Host::on_swap(const Swap& swap, const SwapResult& result) {
  Shard& shard = *mark_ready(swap.shard);
  shard.replica.on_swap(swap, result);
  match_service_to_role(shard);
}

void Host::on_view(SharedView view) {
  if (view->id != context_.view->id) return;
  const SharedView before = std::exchange(context_.view, std::move(view));
  const ClusterView& after = *context_.view;
  client_.on_view(context_.view);
  for (const auto& [id, shard] : shards_) {
    if (before->records[id] == after.records[id] && before->target[id] == after.target[id] &&
        before->mark(id) == after.mark(id)) {
      continue;
    }
    mark_ready(*shard);
    shard->replica.on_view();
    match_service_to_role(*shard);
  }
}

void Host::on_tick(std::optional<DiskShortage> shortage) {
  context_.time.tick();
  context_.condition.shortage = shortage;
  ticked_ = true;
  client_.on_tick();
  check_saver_.on_tick();
  const Instant now = context_.time.now();
  const bool idling = !reply_index_changed() && may_idle();
  if (idling) std::erase_if(awake_, [&](Shard* shard) { return try_to_idle(*shard, now); });
  for (const ShardId id : idle_.on_tick(out_.heartbeats)) wake(*shards_.at(id));
  if (!idling) wake_all();
  for (Shard* shard : awake_) {
    mark_ready(*shard);
    shard->ticked_at = now;
    shard->on_tick();
    if (shard->service) shard->service->on_tick();
  }
}

void Host::probe_disk() {
  const auto writable = std::ranges::find_if(
      shards_, [](const auto& shard) { return !shard.second->replica.copy().has_unused_data(); });
  if (writable == shards_.end()) return;
  mark_ready(*writable->second);
  writable->second->replica.probe_disk();
}

void Host::begin_stop() {
  context_.condition.stopping = true;
  check_saver_.begin_stop();
  wake_all();
}

// Each shard is charged for a share of it, at a tick.
bool Host::reply_index_changed() {
  const auto& index = context_.memory.reply_index();
  const std::pair<std::uint64_t, std::int64_t> latest{index->trim(), index.use_count()};
  return std::exchange(reply_index_, latest) != latest;
}

// Otherwise each follower has something to tell its leader, or each shard something to give up.
bool Host::may_idle() const {
  return context_.condition.healthy() && !context_.memory.exhausted() && !Backlog::overflows(context_) &&
         !memory_is_tight(context_);
}

bool Host::try_to_idle(Shard& shard, Instant now) {
  std::optional<IdleReplica> idle = shard.ready ? std::nullopt : shard.idle();
  if (!idle || shard.stored_mark != shard.replica.group().mark()) return false;

  // What a write leaves to be tidied up is due soon after it, so the ticks thin out.
  constexpr Duration margin = 2 * timing::heartbeat;
  const Duration unwritten_for = context_.time.since(shard.replica.log().written_at());
  idle->until = shard.ticked_at + std::clamp(unwritten_for, margin, timing::longest_idle);
  if (shard.service) idle->until = std::min(idle->until, now + shard.service->idle_for() - margin);
  if (idle->until <= now) return false;
  idle_.add(shard.id, *std::move(idle));
  shard.is_idle = true;
  return true;
}

void Host::wake(Shard& shard) {
  if (!std::exchange(shard.is_idle, false)) return;
  shard.wake(idle_.remove(shard.id));
  awake_.push_back(&shard);
}

void Host::wake_all() {
  if (awake_.size() == shards_.size()) return;
  for (const auto& [id, shard] : shards_) wake(*shard);
}

Outbox Host::take_outbox() {
  for (auto& [shard, call, reply_to] : checks_) {
    hand_to_service(*shard, std::move(call), std::move(reply_to));
    if (shard->service && shard->machine.cache().fetcher.has_requests()) mark_ready(*shard);
  }
  checks_.clear();
  if (std::exchange(replied_, false)) mark_those_that_called();
  for (Shard* shard : ready_) apply_and_flush(*shard);
  if (std::exchange(context_.digesting, false)) out_.unfinished = true;
  if (!out_.unfinished) ready_.clear();
  for (Shard* shard : ready_) shard->ready = true;
  if (ticked_ || context_.condition.stopping) report_marks();
  if (std::exchange(ticked_, false) && memory_is_tight(context_)) evict();
  Outbox taken = std::exchange(out_, {});
  out_.replies.reserve(taken.replies.size());
  return taken;
}

void Host::report_marks() {
  for (Shard* shard : awake_) {
    const ShardId id = shard->id;
    const LogPosition mark = shard->replica.group().mark();
    if (std::exchange(shard->stored_mark, mark) < mark) out_.marks.emplace(id, mark);
  }
}

void Host::evict() {
  wake_all();
  std::vector<ShardCache*> caches;
  for (const auto& [id, shard] : shards_) {
    if (shard->machine.loaded()) caches.push_back(&shard->machine.cache());
  }
  make_room(context_, caches);
  check_saver_.save_evicted();
}

bool Host::still_needed() const {
  return check_saver_.busy() ||
         std::ranges::any_of(shards_, [](const auto& shard) { return shard.second->replica.still_needed(); });
}

bool Host::logs_are_complete() const {
  return std::ranges::none_of(shards_, [](const auto& shard) {
    const LocalCopy& copy = shard.second->replica.copy();
    return copy.completeness() == Completeness::suspect || copy.completeness() == Completeness::behind ||
           !copy.damage().empty();
  });
}

void Host::send(const Member& node, const Call& call) { out_.calls.emplace_back(node.id, call); }

Host::Shard* Host::mark_ready(ShardId id) {
  const auto found = shards_.find(id);
  if (found == shards_.end()) return nullptr;
  mark_ready(*found->second);
  return found->second.get();
}

void Host::mark_ready(Shard& shard) {
  wake(shard);
  if (!std::exchange(shard.ready, true)) ready_.push_back(&shard);
}

void Host::match_service_to_role(Shard& shard) {
  const Leader* leader = shard.replica.leader();
  if (shard.service && (leader == nullptr || shard.service->epoch() != shard.record().epoch)) {
    shard.service->close();
    shard.service.reset();
  }
  if (!shard.service && leader != nullptr) shard.service.emplace(shard, *leader, client_);
}

void Host::apply_and_flush(Shard& shard) {
  shard.ready = false;
  shard.replica.apply();
  match_service_to_role(shard);
  if (shard.service) {
    for (auto& [index, response] : shard.machine.results)
      shard.service->proposer().on_applied(index, std::move(response));
    shard.service->resume();
  }
  shard.machine.results.clear();
  shard.flush();
}

}  // namespace bloomery::node
