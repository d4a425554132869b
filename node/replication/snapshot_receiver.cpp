#include "node/replication/snapshot_receiver.hpp"

#include <utility>

namespace bloomery::node {

SnapshotReceiver::SnapshotReceiver(Core& core, std::uint64_t snapshot)
    : snapshot_(snapshot),
      loader_(std::in_place, core.shard, core.context.view->shards, core.context.memory) {
  core.discard();
}

void SnapshotReceiver::on_chunk(Core& core, const message::Chunk& chunk) {
  if (!loader_ || chunk.number < stored_) {
    core.send(core.record.leader, message::ChunkStored{snapshot_, chunk.number, !loader_});
  } else if (chunk.number == stored_ && !chunk_) {
    chunk_ = chunk;
  }
}

void SnapshotReceiver::flush(Core& core) {
  if (!loader_ || !chunk_ || writing_ || core.wiping()) return;
  if (const Result<void> fed = loader_->feed(*chunk_->records); !fed) return refuse(core, fed.error());
  writing_ = core.write_pages({.records = *chunk_->records, .flush = chunk_->last});
}

bool SnapshotReceiver::on_written(Core& core, std::uint64_t serial) {
  if (writing_ != serial || !chunk_ || !loader_) return false;
  const bool last = chunk_->last;
  writing_.reset();
  chunk_.reset();
  if (!last) {
    core.send(core.record.leader, message::ChunkStored{snapshot_, stored_++});
    return false;
  }
  Result<LoadedShard> loaded = std::move(*loader_).finish();
  if (!loaded) {
    refuse(core, loaded.error());
    return false;
  }
  core.install(*std::move(loaded));
  core.note(Note::Level::detail, "installed a snapshot of {} bytes", core.state().bytes_with_cold());
  return true;
}

void SnapshotReceiver::refuse(Core& core, const Error& error) {
  core.note(Note::Level::trouble, "cannot take the snapshot from {}: {}", core.name_of(core.record.leader),
            error.message);
  loader_.reset();
  chunk_.reset();
  core.discard();
  core.send(core.record.leader, message::ChunkStored{snapshot_, stored_, true});
}

}  // namespace bloomery::node
