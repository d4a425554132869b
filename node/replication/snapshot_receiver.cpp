#include "node/replication/snapshot_receiver.hpp"

namespace bloomery::node {

SnapshotReceiver::SnapshotReceiver(const Group& group, LocalCopy& copy, StateMachine& machine,
                                   std::uint64_t snapshot)
    : group_(group), copy_(copy), machine_(machine), snapshot_(snapshot) {
  copy.discard();
  loader_ = machine.load_snapshot();
}

void SnapshotReceiver::on_chunk(const message::Chunk& chunk) {
  if (!loader_ || chunk.number < stored_) {
    group_.send(group_.record().leader, message::ChunkStored{snapshot_, chunk.number, !loader_});
  } else if (chunk.number == stored_ && !chunk_) {
    chunk_ = chunk;
  }
}

void SnapshotReceiver::flush() {
  if (!loader_ || !chunk_ || writing_ || copy_.erasing()) return;
  const Result<std::uint64_t> serial = loader_->store(*chunk_->records, chunk_->last);
  if (!serial) return refuse(serial.error());
  writing_ = *serial;
}

bool SnapshotReceiver::on_written(std::uint64_t serial) {
  if (writing_ != serial || !chunk_ || !loader_) return false;
  const bool last = chunk_->last;
  writing_.reset();
  chunk_.reset();
  if (!last) {
    group_.send(group_.record().leader, message::ChunkStored{snapshot_, stored_++});
    return false;
  }
  if (const Result<void> loaded = loader_->finish(); !loaded) {
    refuse(loaded.error());
    return false;
  }
  copy_.on_installed();
  group_.report(Severity::debug, "installed a snapshot of {} bytes", machine_.bytes());
  return true;
}

void SnapshotReceiver::refuse(const Error& error) {
  group_.report(Severity::warning, "cannot take the snapshot from {}: {}",
                group_.name_of(group_.record().leader), error.message);
  loader_.reset();
  chunk_.reset();
  copy_.discard();
  group_.send(group_.record().leader, message::ChunkStored{snapshot_, stored_, true});
}

}  // namespace bloomery::node
