#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "node/storage/disk_job.hpp"
#include "node/storage/journal/journal_files.hpp"

namespace bloomery::node {

// Where one shard's write lies in a segment. Stored format.
struct Piece {
  std::uint64_t place = 0;
  std::uint32_t bytes = 0;    // without the stamps among them
  std::uint32_t entries = 0;  // that count, from its first
  std::uint64_t checksum = 0;
};

// Stands for a run in the log's database, while its entries are only in the journal. Stored format.
struct Reference {
  SegmentId segment = 0;
  ShardId shard = 0;
  LogIndex last = 0;
  std::vector<Piece> pieces;

  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] Record record() const;
};

// Shows the log's database with each reference as the run that it stands for. A piece that cannot be read
// shows as a corrupt run that keeps its bytes (R18), between what is left of the others.
class ResolvedLog final : public Database {
 public:
  ResolvedLog(Database& stored, JournalFiles& files) : stored_(&stored), files_(&files) {}

  [[nodiscard]] Stored<void> write(const Batch& batch) override { return stored_->write(batch); }
  [[nodiscard]] Stored<void> sync() override { return stored_->sync(); }
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() override;

  struct Found {
    std::vector<Reference> references;
    bool whole = true;  // otherwise damage may hide others
  };
  [[nodiscard]] Stored<Found> references(const KeyRange& range);

  // Stores its runs in its place. Not synced.
  [[nodiscard]] Stored<void> file(const Reference& reference);

  // For a segment that nothing refers to any more. Gives the number of snapshots that may still read it.
  [[nodiscard]] std::uint64_t release(SegmentId segment);
  [[nodiscard]] bool have_ended(std::uint64_t snapshots) const;

 private:
  class View;

  // Those that have read many pieces of a segment.
  struct Readers {
    ShardId latest = 0;
    std::uint64_t count = 0;
  };

  void read_ahead(const Reference& reference);

  Database* stored_;
  JournalFiles* files_;
  mutable std::mutex mutex_;
  std::uint64_t taken_ = 0;
  std::set<std::uint64_t> open_;
  std::map<SegmentId, Readers> readers_;
};

}  // namespace bloomery::node
