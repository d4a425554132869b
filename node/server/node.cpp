#include "node/server/node.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "common/protocol/shard_call.hpp"
#include "node/serving/node_frame.hpp"

namespace bloomery::node {
namespace {

constexpr Duration longest_handover = 5s;
constexpr Duration space_report_period = 200ms;

template <class Task>
void run_on(Loop& loop, Task task) {
  if (loop.is_current()) {
    task();
  } else {
    loop.post(std::move(task));
  }
}

using Shards = std::map<ShardId, RecoveredShard>;

// As many of a worker's shards as there is time for.
Result<Shards> recover(const Node::Parts& parts, std::size_t worker, std::size_t workers) {
  const std::uint32_t count = parts.identity.shards;
  const Clock& clock = parts.platform.threads.clock();
  const Instant began = clock.now();
  Shards shards;
  for (auto shard = static_cast<ShardId>(worker); shard < count; shard += static_cast<ShardId>(workers)) {
    if (clock.now() - began >= parts.tuning.longest_start) break;
    Result<RecoveredShard> recovered = parts.storage.recover(shard, count, parts.memory);
    if (!recovered) return fail(recovered.error());
    shards.emplace(shard, *std::move(recovered));
  }
  return shards;
}

// Hears from each worker, on its own loop, whether other nodes still need it.
struct Handover {
  void report(const Worker& worker, bool out_of_time) {
    const std::scoped_lock lock{mutex};
    if (worker.still_needed()) {
      needed.insert(&worker);
    } else {
      needed.erase(&worker);
    }
    if (!done || (!needed.empty() && !out_of_time)) return;
    if (has_peers && needed.empty()) spdlog::info("handed over every shard that another node can take");
    if (has_peers && !needed.empty())
      spdlog::warn("could not hand over in time; some shards will fail over instead");
    std::exchange(done, {})();
  }

  bool has_peers = true;
  std::mutex mutex;
  std::set<const Worker*> needed;
  std::function<void()> done;  // empty once it was called
};

}  // namespace

Node::Node(Parts parts)
    : parts_(std::move(parts)),
      disk_(parts_.storage,
            {.measure = [this] { return measure_disk(); },
             .on_results = [this](std::vector<DiskResult> results) { on_disk(std::move(results)); },
             .on_fatal = parts_.on_fatal,
             .on_synced =
                 [this](Duration took, std::uint64_t bytes) {
                   sync_time_.observe(took);
                   slow_disk_.on_synced(SlowDiskDetector::without_transfer(took, bytes));
                 }},
            parts_.platform.threads, parts_.purge_period) {}

Node::~Node() {
  if (scrub_) scrub_->stop();
  if (late_) late_->stop();
  disk_.stop();
}

Result<std::unique_ptr<Node>> Node::start(Parts parts) {
  std::unique_ptr<Node> node{new Node{std::move(parts)}};
  if (const Result<void> loaded = node->load(); !loaded) return fail(loaded.error());
  node->parts_.store.subscribe([&workers = node->workers_](const SharedView& view) {
    for (const auto& worker : workers)
      worker->loop().post([&worker = *worker, view] { worker.on_view(view); });
  });
  node->workers_.front()->loop().every(space_report_period, [&node = *node] { node.report_space(); });
  node->workers_.front()->loop().every(SlowDiskDetector::round,
                                       [&node = *node] { node.slow_disk_.on_round(node.workers_); });
  if (const std::optional<Duration> period = node->parts_.tuning.scrub_period) node->start_scrub(*period);
  return node;
}

void Node::start_scrub(Duration period) {
  const auto on_suspicion = [this](ShardId shard, const std::string& key, std::function<void()> acknowledge) {
    Worker& worker = worker_of(shard);
    worker.loop().post([&worker, shard, key, acknowledge = std::move(acknowledge)] {
      if (worker.expects(shard)) return;
      worker.tell([&](Host& host) {
        host.on_suspicion(shard, key);
        acknowledge();
      });
    });
  };
  Threads& threads = parts_.platform.threads;
  scrub_.emplace(Scrubber::Parts{parts_.storage.pages(), threads.clock(), parts_.identity.shards, period,
                                 parts_.tuning.scrub_slice_bytes, parts_.scrub_bookmark, on_suspicion},
                 threads);
}

DiskSpace Node::measure_disk() {
  const DiskSpace space = parts_.measure_disk();
  disk_free_.set(space.free);
  disk_size_.set(space.capacity);
  return space;
}

void Node::report_space() {
  const std::optional<DiskShortage> shortage = disk_.shortage();
  if (std::exchange(short_of_space_, shortage.has_value()) == shortage.has_value()) return;
  if (!shortage) return spdlog::info("the disk has space again");
  spdlog::warn("the disk is full: writes need {} bytes and {} are free", shortage->needed, shortage->free);
}

Result<void> Node::load() {
  const Platform& platform = parts_.platform;
  const Identity& identity = parts_.identity;
  const std::size_t count = std::min<std::size_t>(platform.loops.size(), identity.shards);
  std::vector<Result<Shards>> loaded(count);
  platform.threads.for_each(count,
                            [&](std::size_t worker) { loaded[worker] = recover(parts_, worker, count); });
  std::deque<ShardId> late;
  for (ShardId shard = 0; shard < identity.shards; ++shard) {
    if (const Result<Shards>& own = loaded[shard % count]; own && !own->contains(shard))
      late.push_back(shard);
  }
  for (std::size_t worker = 0; worker < count; ++worker) {
    Result<Shards>& shards = loaded[worker];
    if (!shards) return fail(shards.error());
    const Worker::Parts parts{
        platform.clock, *platform.loops[worker],
        parts_.store,   disk_,
        parts_.memory,  [this](Call own, ReplyTo reply_to) { call(std::move(own), std::move(reply_to)); },
        parts_.on_step};
    const Host::Setup setup{identity.node, platform.random(), parts_.stopped_cleanly, parts_.tuning};
    workers_.push_back(std::make_unique<Worker>(parts, setup, identity.cluster, *std::move(shards)));
  }
  if (!late.empty()) recover_later(std::move(late));
  return {};
}

void Node::recover_later(std::deque<ShardId> shards) {
  spdlog::info("{} shards are still to be loaded; a request waits for those that it needs", shards.size());
  for (const ShardId shard : shards)
    worker_of(shard).expect(shard, [this, shard](bool by_ping) { late_->on_asked(shard, by_ping); });
  const auto hand_to_worker = [this](ShardId shard) {
    Worker& worker = worker_of(shard);
    worker.loop().post([this, &worker, shard] { worker.add_shard(shard, late_->take(shard)); });
  };
  RecoveryQueue::Hooks hooks{.recover =
                                 [this](ShardId shard) {
                                   return parts_.storage.recover(shard, parts_.identity.shards,
                                                                 parts_.memory);
                                 },
                             .on_recovered = hand_to_worker,
                             .on_failed = [this](const Error& error) { parts_.on_fatal(error.message); }};
  late_.emplace(std::move(shards), std::move(hooks), parts_.platform.threads, workers_.size());
}

void Node::call(Call call, ReplyTo reply_to) {
  Worker& worker = worker_of(call.shard);
  run_on(worker.loop(), [&worker, call = std::move(call), reply_to = std::move(reply_to)]() mutable {
    worker.on_call(std::move(call), std::move(reply_to));
  });
}

template <class Gathered>
void Node::deal_out(Gathered gathered) {
  const auto shards = std::exchange(gathered.shards, {});
  std::vector<Gathered> shares(workers_.size(), gathered);
  for (const auto& item : shards) shares[item.shard % shares.size()].shards.push_back(item);
  for (Gathered& share : shares) {
    if (share.shards.empty()) continue;
    Worker& worker = worker_of(share.shards.front().shard);
    run_on(worker.loop(),
           [&worker, share = std::move(share)] { worker.tell([&](Host& host) { host.on_message(share); }); });
  }
}

bool Node::on_frame(std::string_view bytes, Respond respond) {
  std::optional<DecodedFrame> decoded = decode_frame(bytes);
  if (!decoded || std::holds_alternative<Reply>(decoded->frame)) return false;
  NodeFrame& frame = decoded->frame;
  if (Call* request = std::get_if<Call>(&frame)) {
    call(std::move(*request), [respond = std::move(respond), version = decoded->version](Reply reply) {
      if (auto answer = encode_reply(version, std::move(reply))) respond(*std::move(answer));
    });
    return true;
  }
  if (auto* heartbeats = std::get_if<Heartbeats>(&frame)) {
    deal_out(std::move(*heartbeats));
    return true;
  }
  if (auto* replies = std::get_if<HeartbeatReplies>(&frame)) {
    deal_out(std::move(*replies));
    return true;
  }
  if (const auto* report = std::get_if<SyncReport>(&frame)) {
    run_on(workers_.front()->loop(), [this, report = *report] { slow_disk_.on_report(report); });
    return true;
  }
  Worker& worker = worker_of(std::get<Envelope>(frame).shard);
  run_on(worker.loop(), [&worker, envelope = std::get<Envelope>(std::move(frame))] {
    worker.tell([&](Host& host) { host.on_message(envelope); });
  });
  return true;
}

void Node::on_disk(std::vector<DiskResult> results) {
  std::map<std::size_t, std::vector<DiskResult>> sorted;
  for (DiskResult& result : results) sorted[result.shard % workers_.size()].push_back(std::move(result));
  for (auto& [index, own] : sorted) {
    Worker& worker = *workers_[index];
    worker.loop().post([&worker, own = std::move(own)]() mutable {
      worker.tell([&](Host& host) {
        for (DiskResult& result : own) host.on_disk(std::move(result));
      });
    });
  }
}

void Node::hand_over(std::function<void()> done) {
  const auto handover = std::make_shared<Handover>();
  handover->done = std::move(done);
  handover->has_peers = parts_.identity.mode == Mode::node;
  for (const auto& worker : workers_) handover->needed.insert(worker.get());
  const Clock& clock = parts_.platform.clock;
  const Instant give_up_at = clock.now() + longest_handover;
  for (const auto& worker : workers_) {
    const auto ask = [&worker = *worker, &clock, handover, give_up_at] {
      worker.tell([](Host& host) { host.begin_stop(); });
      handover->report(worker, clock.now() >= give_up_at);
    };
    worker->loop().post(ask);
    worker->loop().every(timing::tick, ask);
  }
}

bool Node::close() {
  if (scrub_) scrub_->stop();
  if (late_) late_->stop();
  return disk_.stop() && std::ranges::all_of(workers_, &Worker::logs_are_complete);
}

}  // namespace bloomery::node
