#include "node/server/worker.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "common/protocol/shard_call.hpp"

namespace bloomery::node {
namespace {

spdlog::level::level_enum level_of(Severity severity) {
  if (severity == Severity::warning) return spdlog::level::warn;
  return severity == Severity::info ? spdlog::level::info : spdlog::level::debug;
}

response::Report report_of(const RecoveredShard& shard) {
  response::Report report{.damage = shard.damage, .reach = shard.reach()};
  if (!shard.meta) return report;
  report.record = shard.meta->record;
  report.mark = shard.meta->mark;
  if (shard.loaded) {
    const LogPosition applied = shard.loaded->state.applied();
    report.completeness = Completeness::suspect;
    report.last = shard.unapplied.empty() ? applied : shard.unapplied.back()->position;
    report.applied = applied.index;
    report.bytes = shard.loaded->state.bytes_with_cold();
  }
  return report;
}

}  // namespace

void Worker::schedule_outbox(Host& host) {
  if (std::exchange(outbox_due_, true)) return;
  loop().post([this, &host] {
    outbox_due_ = false;
    Outbox outbox = host.take_outbox();
    if (parts_.on_step) parts_.on_step(host, outbox);
    carry_out(std::move(outbox), host.view());
  });
}

Worker::Worker(Parts parts, Host::Setup setup, ClusterId cluster, std::map<ShardId, RecoveredShard> shards)
    : parts_(std::move(parts)),
      setup_(setup),
      cluster_(cluster),
      unstarted_(std::move(shards)),
      metrics_(unstarted_),
      links_(parts_.loop.make_links(
          [this](NodeId /*from*/, std::string_view bytes) {
            if (std::optional<Reply> reply = decode_reply(bytes)) on_reply(std::move(*reply));
          },
          [this](NodeId node) { tell([&](Host& host) { host.on_closed(node); }); })) {}

void Worker::on_view(SharedView view) {
  if (view->id == cluster_) links_->set_cluster(cluster_, view->version);
  if (!host_ && view->id == cluster_) {
    host_.emplace(setup_, parts_.clock, parts_.memory, view, std::exchange(unstarted_, {}));
    loop().every(timing::tick,
                 [this] { tell([this](Host& host) { host.on_tick(parts_.disk.shortage()); }); });
    loop().every(WorkerMetrics::sample_period(view->shards),
                 [this, &host = *host_] { metrics_.sample(host); });
  }
  tell([&](Host& host) { host.on_view(std::move(view)); });
}

void Worker::add_shard(ShardId shard, RecoveredShard recovered) {
  metrics_.add_shard(shard);
  if (host_) {
    tell([&](Host& host) { host.add_shard(shard, std::move(recovered), setup_.stopped_cleanly); });
  } else {
    unstarted_.emplace(shard, std::move(recovered));
  }
  std::vector<std::pair<Call, ReplyTo>> waiting = std::move(expected_.at(shard).calls);
  expected_.erase(shard);
  for (auto& [call, reply_to] : waiting) on_call(std::move(call), std::move(reply_to));
}

void Worker::on_call(Call call, ReplyTo reply_to) {
  if (const auto late = expected_.find(call.shard); late != expected_.end()) {
    late->second.on_asked(std::holds_alternative<request::Ping>(*call.request));
    late->second.calls.emplace_back(std::move(call), std::move(reply_to));
    return;
  }
  metrics_.count(call);
  if (host_) return tell([&](Host& host) { host.on_call(std::move(call), std::move(reply_to)); });
  Reply reply{.id = call.id, .response = response::Busy{}};
  const auto shard = unstarted_.find(call.shard);
  if (shard == unstarted_.end()) {
    reply.response = make_error(ErrorCode::invalid_request, "this cluster has no shard {}", call.shard);
  } else if (std::holds_alternative<request::Inspect>(*call.request)) {
    reply.response = report_of(shard->second);
  }
  loop().post([reply_to = std::move(reply_to), reply = std::move(reply)] { reply_to(reply); });
}

void Worker::on_reply(Reply reply) {
  tell([&](Host& host) { host.on_reply(std::move(reply)); });
}

void Worker::carry_out(Outbox outbox, const ClusterView& view) {
  if (!outbox.disk_jobs.empty()) parts_.disk.submit(std::move(outbox.disk_jobs));
  for (auto& [to, envelope] : outbox.messages) send(view, to, std::move(envelope));
  for (auto& [to, heartbeats] : outbox.heartbeats) send(view, to, std::move(heartbeats));
  for (auto& [to, replies] : outbox.heartbeat_replies) send(view, to, std::move(replies));
  for (auto& [to, call] : outbox.calls) {
    if (to != setup_.self) {
      send(view, to, std::move(call));
      continue;
    }
    parts_.call_self(std::move(call), [this](Reply reply) {
      loop().post([this, reply = std::move(reply)]() mutable { on_reply(std::move(reply)); });
    });
  }
  if (!outbox.swaps.empty()) ask_store(outbox.swaps);
  if (!outbox.marks.empty()) parts_.store.store_marks(setup_.self, std::move(outbox.marks));
  for (auto& [reply_to, reply] : outbox.replies) reply_to(std::move(reply));
  for (const auto& [severity, text] : outbox.diagnostics) spdlog::log(level_of(severity), "{}", text);
  if (outbox.unfinished) tell([](Host& /*host*/) {});
}

void Worker::ask_store(const std::vector<Swap>& swaps) {
  std::vector<RecordSwap> asked;
  asked.reserve(swaps.size());
  for (const Swap& swap : swaps) {
    asked.push_back({swap.shard, swap.expected, swap.next, [this, &loop = loop(), swap](SwapResult result) {
                       loop.post([this, swap, result = std::move(result)] {
                         tell([&](Host& host) { host.on_swap(swap, result); });
                       });
                     }});
  }
  parts_.store.swap(std::move(asked));
}

void Worker::send(const ClusterView& view, NodeId to, const NodeFrame& frame) {
  const Member* member = view.member(to);
  if (member == nullptr) return;
  if (auto bytes = encode_frame(view.version, frame)) links_->send(to, member->address, *std::move(bytes));
}

}  // namespace bloomery::node
