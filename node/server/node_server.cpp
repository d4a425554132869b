#include "node/server/node_server.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <future>
#include <map>
#include <thread>
#include <utility>

#include "common/base/random.hpp"
#include "common/protocol/call_frame.hpp"
#include "node/replication/node_frame.hpp"
#include "node/server/lane.hpp"

namespace bloomery::node {
namespace {

constexpr Duration longest_handover = 5s;
constexpr Duration space_report_period = 200ms;

template <class Task>
void run_on(EventLoop& loop, Task task) {
  if (loop.is_current()) {
    task();
  } else {
    loop.post(std::move(task));
  }
}

class DirectTransport final : public ShardTransport {
 public:
  DirectTransport(NodeServer& node, EventLoop& loop, ShardClient& client)
      : node_(node), loop_(loop), client_(client) {}

  void send(const Member& /*only_member*/, const Call& call) override {
    node_.call(call, [this](Reply&& reply) {
      if (loop_.is_current()) return client_.on_reply(std::move(reply));
      loop_.post([this, reply = std::move(reply)]() mutable { client_.on_reply(std::move(reply)); });
    });
  }

 private:
  NodeServer& node_;
  EventLoop& loop_;
  ShardClient& client_;
};

using Shards = std::map<ShardId, RecoveredShard>;

Result<Shards> recover(DataDirectory& directory, MemoryBudget& memory, std::size_t lane, std::size_t lanes) {
  const std::uint32_t count = directory.identity().shards;
  Shards shards;
  for (auto shard = static_cast<ShardId>(lane); shard < count; shard += static_cast<ShardId>(lanes)) {
    Result<RecoveredShard> recovered = directory.storage().recover(shard, count, memory);
    if (!recovered) return fail(recovered.error());
    shards.emplace(shard, *std::move(recovered));
  }
  return shards;
}

}  // namespace

NodeServer::NodeServer(Parts parts)
    : parts_(std::move(parts)),
      memory_(parts_.filter_bytes),
      disk_(parts_.directory.storage(),
            {.measure = [this] { return measure_disk(); },
             .on_results = [this](std::vector<DiskResult> results) { on_disk(std::move(results)); },
             .on_fatal = parts_.on_fatal,
             .on_synced = [this](Duration took) { sync_time_.observe(took); }}) {}

NodeServer::~NodeServer() { disk_.stop(); }

Result<std::unique_ptr<NodeServer>> NodeServer::start(Parts parts) {
  std::unique_ptr<NodeServer> node{new NodeServer{std::move(parts)}};
  if (const Result<void> loaded = node->load(); !loaded) return fail(loaded.error());
  node->parts_.store.subscribe([&lanes = node->lanes_](const SharedView& view) {
    for (const auto& lane : lanes) lane->loop().post([&lane = *lane, view] { lane.on_view(view); });
  });
  EventLoop& loop = *node->parts_.loops.front();
  loop.post(
      [&loop, &server = *node] { loop.every(space_report_period, [&server] { server.report_space(); }); });
  return node;
}

DiskSpace NodeServer::measure_disk() {
  const DiskSpace space = parts_.directory.space();
  disk_free_.set(space.free);
  disk_size_.set(space.capacity);
  return space;
}

void NodeServer::report_space() {
  const std::optional<DiskShortage> shortage = disk_.shortage();
  if (std::exchange(short_of_space_, shortage.has_value()) == shortage.has_value()) return;
  if (!shortage) return spdlog::info("the disk has space again");
  spdlog::warn("the disk is full: writes need {} bytes and {} are free", shortage->needed, shortage->free);
}

Result<void> NodeServer::load() {
  const Identity& identity = parts_.directory.identity();
  const std::size_t count = std::min<std::size_t>(parts_.loops.size(), identity.shards);
  std::vector<std::future<Result<Shards>>> loading;
  loading.reserve(count);
  for (std::size_t lane = 0; lane < count; ++lane) {
    loading.push_back(
        std::async(std::launch::async, recover, std::ref(parts_.directory), std::ref(memory_), lane, count));
  }
  for (std::size_t lane = 0; lane < count; ++lane) {
    Result<Shards> shards = loading[lane].get();
    if (!shards && shards.error().code != ErrorCode::out_of_memory) return fail(shards.error());
    if (!shards) {
      return fail(ErrorCode::out_of_memory,
                  "a stored filter does not fit in the {} bytes that --max-memory leaves it; raise the limit",
                  memory_.limit());
    }
    const Lane::Parts parts{*parts_.loops[lane],
                            parts_.store,
                            disk_,
                            memory_,
                            [this](Call own, ReplyTo reply_to) { call(std::move(own), std::move(reply_to)); },
                            parts_.peers};
    const Host::Setup setup{identity.node, random_id(), parts_.directory.stopped_cleanly()};
    lanes_.push_back(std::make_unique<Lane>(parts, setup, identity.cluster, *std::move(shards)));
  }
  return {};
}

void NodeServer::listen(Acceptor acceptor) {
  const Identity& identity = parts_.directory.identity();
  frames_.emplace(
      std::move(acceptor), parts_.loops, identity.node,
      [this](const auto& connection, std::string_view bytes) { on_frame(connection, bytes); }, parts_.peers);
  frames_->set_cluster(identity.cluster);
}

std::unique_ptr<ShardTransport> NodeServer::make_direct_transport(EventLoop& loop, ShardClient& client) {
  return std::make_unique<DirectTransport>(*this, loop, client);
}

void NodeServer::call(Call call, ReplyTo reply_to) {
  Lane& lane = lane_of(call.shard);
  run_on(lane.loop(), [&lane, call = std::move(call), reply_to = std::move(reply_to)]() mutable {
    lane.on_call(std::move(call), std::move(reply_to));
  });
}

void NodeServer::on_frame(const std::shared_ptr<FrameConnection>& connection, std::string_view bytes) {
  std::optional<DecodedFrame> decoded = decode_frame(bytes);
  if (!decoded || std::holds_alternative<Reply>(decoded->frame))
    return connection->close("it sent a frame that is malformed, or of a newer version");
  NodeFrame& frame = decoded->frame;
  if (Call* request = std::get_if<Call>(&frame)) {
    return call(std::move(*request), [connection, version = decoded->version](Reply reply) {
      if (auto answer = encode_reply(version, std::move(reply))) connection->send(*std::move(answer));
    });
  }
  Lane& lane = lane_of(std::get<Envelope>(frame).shard);
  run_on(lane.loop(),
         [&lane, envelope = std::get<Envelope>(std::move(frame))] { lane.on_message(envelope); });
}

void NodeServer::on_disk(std::vector<DiskResult> results) {
  std::map<Lane*, std::vector<DiskResult>> sorted;
  for (DiskResult& result : results) sorted[&lane_of(result.shard)].push_back(std::move(result));
  for (auto& [lane, own] : sorted) {
    lane->loop().post([target = lane, own = std::move(own)]() mutable { target->on_disk(std::move(own)); });
  }
}

void NodeServer::hand_over() {
  const auto needed = [](const std::unique_ptr<Lane>& lane) {
    const auto answer = std::make_shared<std::promise<bool>>();
    lane->loop().post([&lane, answer] {
      lane->begin_stop();
      answer->set_value(lane->still_needed());
    });
    return answer->get_future().get();
  };
  const Instant give_up_at = boot_clock().now() + longest_handover;
  const auto done = [&] { return std::ranges::count_if(lanes_, needed) == 0; };
  while (!done() && boot_clock().now() < give_up_at) std::this_thread::sleep_for(timing::tick);
  if (done()) {
    spdlog::info("handed over every shard that another node can take");
  } else {
    spdlog::warn("could not hand over in time; some shards will fail over instead");
  }
  if (frames_) frames_->stop();
}

Result<void> NodeServer::close() {
  const bool drained = disk_.stop();
  if (!drained || !std::ranges::all_of(lanes_, &Lane::vouches_for_logs)) return {};
  return parts_.directory.mark_clean();
}

}  // namespace bloomery::node
