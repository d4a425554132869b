#include "tests/simulation/node_process.hpp"

#include <algorithm>
#include <utility>

#include "common/base/overloaded.hpp"
#include "tests/simulation/describe.hpp"

namespace bloomery::sim {
namespace {

constexpr Duration longest_handover = 3s;

}  // namespace

NodeProcess::NodeProcess(const Surroundings& around, NodeId id)
    : Process(around.world, fmt::format("node{}", id)),
      around_(around),
      id_(id),
      memory_(around.memory_bytes),
      disk_(world_, [this](std::vector<node::DiskResult> results) {
        take([this, results = std::move(results)]() mutable {
          for (node::DiskResult& result : results) host_->on_disk(std::move(result));
        });
      }) {
  around_.network.attach(id, *this);
}

void NodeProcess::start() {
  EtcdModel& etcd = around_.etcd;
  if (running() || etcd.view()->member(id_) == nullptr) return;
  if (!etcd.reachable_by(*this)) return world_.after(100ms, [this] { start(); });
  world_.trace(name(), "starts{}", stopped_cleanly_ ? "" : " after an unclean stop");
  relieve_memory();
  const node::Storage& storage = disk_.open();
  std::map<ShardId, node::RecoveredShard> shards;
  for (ShardId shard = 0; shard < etcd.view()->shards; ++shard) {
    Result<node::RecoveredShard> recovered = storage.recover(shard, etcd.view()->shards, memory_);
    if (!recovered) throw Violation{"a node cannot start: " + recovered.error().message};
    shards.emplace(shard, *std::move(recovered));
  }
  begin_run();
  etcd.set_alive(id_, true);
  const node::Host::Setup setup{id_, world_.random.next(), std::exchange(stopped_cleanly_, false),
                                around_.tuning};
  host_ = std::make_unique<node::Host>(setup, *this, memory_, etcd.watch(*this), std::move(shards));
  around_.auditor.on_start(id_);
}

void NodeProcess::crash() {
  if (!running()) return;
  world_.trace(name(), "ends");
  end_run();
  host_.reset();
  disk_.lose_power();
  flush_posted_ = false;
  stop_by_.reset();
  around_.etcd.set_alive(id_, false);
  require(memory_.used() == ballast_.bytes(), "{} ended with memory still charged", name());
}

void NodeProcess::stop() {
  if (!running() || stop_by_) return;
  stop_by_ = world_.now() + longest_handover;
  take([this] { host_->begin_stop(); });
}

void NodeProcess::finish_stop() {
  if (!stop_by_ || in_mid_step()) return;
  stopped_cleanly_ = disk_.drain_log() && host_->vouches_for_logs();
  if (stopped_cleanly_) world_.count("node: stopped cleanly");
  crash();
}

void NodeProcess::squeeze_memory(std::uint64_t free, bool replies_too) {
  relieve_memory();
  const std::uint64_t room =
      replies_too ? memory_.limit() - std::min(memory_.limit(), memory_.used()) : memory_.free_for_filters();
  ballast_.set(room - std::min(room, free));
}

void NodeProcess::call(Call call, node::ReplyTo reply_to) {
  take([this, call = std::move(call), reply_to = std::move(reply_to)] { host_->on_call(call, reply_to); });
}

void NodeProcess::on_frame(Process& from, node::NodeFrame frame) {
  const auto on_call = [&](Call& call) {
    if (const auto length = std::exchange(pause_in_call_, std::nullopt)) {
      pause_at_reading(world_.random.between(1, 3), *length);
    }
    host_->on_call(std::move(call),
                   [this, &from](Reply reply) { around_.network.send(*this, from, std::move(reply)); });
  };
  std::visit(Overloaded{on_call, [&](Reply& reply) { host_->on_reply(std::move(reply)); },
                        [&](node::Envelope& envelope) { host_->on_message(envelope); }},
             frame);
}

void NodeProcess::on_tick() {
  host_->on_tick(disk_.shortage());
  if (stop_by_ && (!host_->still_needed() || world_.now() >= *stop_by_)) {
    world_.after(200us, [this] { finish_stop(); });
  }
}

// Now and then the outbox waits, so that events also come in batches.
void NodeProcess::after_events() {
  if (flush_posted_) return;
  if (!world_.random.percent(10)) return flush();
  flush_posted_ = true;
  post(world_.random.between(0us, 500us), [this] { flush_posted_ = false; });
}

void NodeProcess::flush() {
  node::Outbox out = host_->take_outbox();
  for (const node::Note& note : out.notes) world_.trace(name(), "notes: {}", note.text);
  around_.auditor.on_step(id_, *host_, out);
  for (node::DiskJob& job : out.disk_jobs) {
    if (world_.tracing()) world_.trace(name(), "disk {}", describe(job));
    disk_.submit(std::move(job));
  }
  for (auto& [to, envelope] : out.messages) around_.network.send(*this, to, std::move(envelope));
  for (auto& [to, call] : out.calls) around_.network.send(*this, to, std::move(call));
  for (auto& [reply_to, reply] : out.replies) reply_to(std::move(reply));
  for (const node::Swap& swap : out.swaps) {
    around_.etcd.swap(*this, swap, [this, swap, asker = run()](const SwapResult& result) {
      if (asker == run()) take([this, swap, result] { host_->on_swap(swap, result); });
    });
  }
}

}  // namespace bloomery::sim
