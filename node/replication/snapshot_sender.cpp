#include "node/replication/snapshot_sender.hpp"

#include <memory>
#include <utility>

namespace bloomery::node {

SnapshotSender::SnapshotSender(Core& core, NodeId follower, std::uint64_t session)
    : core_(core), follower_(follower), chunk_{.session = session, .snapshot = core.next_serial()} {
  chunk_.history = core.history();
  ++core_.context.snapshots;
  read();
}

SnapshotSender::~SnapshotSender() {
  --core_.context.snapshots;
  core_.submit(chunk_.snapshot, job::CloseSnapshot{});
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
  if (sent_at_ && core_.context.since(*sent_at_) >= timing::resend_chunk) send();
}

void SnapshotSender::read() {
  sent_at_.reset();
  core_.submit(chunk_.snapshot, job::ReadSnapshot{core_.context.tuning.slice_bytes});
}

void SnapshotSender::send() {
  sent_at_ = core_.context.awake;
  core_.send(follower_, chunk_);
}

}  // namespace bloomery::node
