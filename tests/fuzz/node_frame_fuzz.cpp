// The input is a list of frames. They reach node 1, which follows node 2 in shard 0 and leads shard 1.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>

#include "common/base/invariant.hpp"
#include "common/base/overloaded.hpp"
#include "common/wire/codec.hpp"
#include "node/replication/slow_disk_detector.hpp"
#include "node/serving/host.hpp"
#include "node/serving/node_frame.hpp"
#include "node/shard/payload.hpp"
#include "node/storage/storage.hpp"
#include "tests/node/storage/memory_database.hpp"

using namespace bloomery;
using namespace bloomery::node;

namespace {

constexpr std::uint32_t shards = 2;

bool takes_much_memory(const Command& command) {
  const auto large = [](const filter::LayerGeometry& layer) { return layer.blocks > 256; };
  const auto large_filter = [&](const Descriptor& filter) {
    return large(filter.first_layer) || filter.goal.partitions > 256;
  };
  const auto large_growth = [&](const command::NewLayers& growth) {
    return std::ranges::any_of(growth.layers, large);
  };
  const auto large_load = [&](const request::LoadPiece& load) {
    return std::ranges::any_of(load.piece.layers, large, &filter::LayerState::geometry);
  };
  return std::visit(
      Overloaded{[&](const command::Create& create) { return large_filter(create.descriptor); },
                 [&](const request::MakePartitions& make) { return large_filter(make.descriptor); },
                 [&](const command::Grow& grow) { return std::ranges::any_of(grow.growths, large_growth); },
                 large_load,
                 [&](const request::LoadPieces& several) {
                   return std::ranges::any_of(several.batch.loads, large_load);
                 },
                 [&](const command::Fill& logged) {
                   return std::ranges::any_of(logged.fill.patch.layers, large, &filter::LayerState::geometry);
                 },
                 [](const auto&) { return false; }},
      command);
}

class Node final : public Clock {
 public:
  Node() {
    const ClusterView view{.id = 1,
                           .shards = shards,
                           .replicas = 1,
                           .founders = {1, 2},
                           .members = {{.id = 1, .name = "one"}, {.id = 2, .name = "two"}},
                           .records = {{1, 1, 2, {1, 2}}, {0, 0, 1, {1}}},
                           .target = {{2, 1}, {1, 2}}};
    std::map<ShardId, RecoveredShard> recovered;
    for (ShardId shard = 0; shard < shards; ++shard) {
      recovered.emplace(shard, storage_.recover(shard, shards, memory_).value());
    }
    host_.emplace(Host::Setup{1, 1, true, {.checkpoint_log_bytes = 200}}, *this, memory_,
                  std::make_shared<const ClusterView>(view), std::move(recovered));
    for (int ticks = 0; ticks < 8; ++ticks) tick();
    INVARIANT(host_->shard(1).replica.leader() != nullptr);
  }

  [[nodiscard]] Instant now() const override { return now_; }

  void take(NodeFrame frame) {
    std::visit(Overloaded{[&](const Call& call) { host_->on_call(call, [](const Reply&) {}); },
                          [&](const Reply& reply) { host_->on_reply(reply); },
                          [&](const Heartbeats& heartbeats) { host_->on_message(heartbeats); },
                          [&](const HeartbeatReplies& replies) { host_->on_message(replies); },
                          [&](const SyncReport& report) { slow_disk_.on_report(report, now_); },
                          [&](Envelope& envelope) {
                            std::visit([&](auto& message) { this->adapt(message); }, envelope.message);
                            host_->on_message(envelope);
                          }},
               frame);
    tick();
  }

 private:
  // A replica stops at an entry that it cannot apply (R7), so none may turn time back or take much memory.
  void adapt(std::vector<EntryPtr>& entries) const {
    std::erase_if(entries, [](const EntryPtr& entry) {
      return !well_formed(entry->payload) || takes_much_memory(command_of(*entry));
    });
    for (EntryPtr& entry : entries) {
      entry = std::make_shared<const Entry>(
          Entry{entry->position, now_.time_since_epoch(), entry->memory, entry->payload});
    }
  }
  void adapt(message::Append& append) const { adapt(append.entries); }
  void adapt(message::Promise& promise) const { adapt(promise.uncommitted); }

  // Sessions are random, so 0 stands for the present one.
  void adapt(message::Chunk& chunk) const {
    if (chunk.session == 0) chunk.session = host_->shard(0).replica.copy().session();
  }
  void adapt(auto& /*other*/) const {}

  void tick() {
    now_ += timing::tick;
    host_->on_tick(std::nullopt);
    for (int turn = 0; turn < 6; ++turn) {
      const Outbox out = host_->take_outbox();
      for (const DiskJob& job : out.disk_jobs) {
        if (std::holds_alternative<job::WriteLog>(job.work)) {
          host_->on_disk(storage_.write_log({&job, 1}).value().at(0));
        } else if (const std::optional<DiskResult> result = storage_.run(job).value()) {
          host_->on_disk(*result);
        }
      }
      for (const Swap& swap : out.swaps) host_->on_swap(swap, {SwapOutcome::swapped});
    }
  }

  Instant now_;
  MemoryBudget memory_{limits::mib};
  test::MemoryDatabase log_;
  test::MemoryDatabase pages_;
  Storage storage_{log_, pages_};
  std::optional<Host> host_;
  SlowDiskDetector slow_disk_{1};
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes{reinterpret_cast<const char*>(data), size};
  const auto frames = codec::decode<std::vector<NodeFrame>>(bytes);
  if (!frames) return 0;
  const std::string canonical = codec::encode(*frames);
  INVARIANT(codec::encode(codec::decode<std::vector<NodeFrame>>(canonical).value()) == canonical);
  Node node;
  for (const NodeFrame& frame : *frames) node.take(frame);
  return 0;
}
