#include "node/replication/snapshot_sender.hpp"

#include <memory>
#include <utility>

namespace bloomery::node {

SnapshotSender::SnapshotSender(const Group& group, NodeId follower, std::uint64_t session,
                               EpochHistory history)
    : group_(group), follower_(follower), chunk_{.session = session, .snapshot = context_.next_serial()} {
  chunk_.history = std::move(history);
  ++context_.catch_up.snapshots;
  read();
}

SnapshotSender::~SnapshotSender() {
  --context_.catch_up.snapshots;
  context_.output.submit(group_.shard, chunk_.snapshot, job::CloseSnapshot{});
}

void SnapshotSender::on_read(outcome::SnapshotRead read) {
  chunk_.records = std::make_shared<const std::vector<Record>>(std::move(read.records));
  chunk_.last = read.last;
  send();
}

void SnapshotSender::on_stored(std::uint32_t number) {
  if (!sent_at_ || number != chunk_.number || chunk_.last) return;
  ++chunk_.number;
  chunk_.history = {};
  read();
}

void SnapshotSender::on_tick() {
  if (sent_at_ && context_.time.since(*sent_at_) >= timing::resend_chunk) send();
}

void SnapshotSender::read() {
  sent_at_.reset();
  context_.output.submit(group_.shard, chunk_.snapshot, job::ReadSnapshot{context_.options.chunk_bytes});
}

void SnapshotSender::send() {
  sent_at_ = context_.time.awake();
  group_.send(follower_, chunk_);
}

}  // namespace bloomery::node
