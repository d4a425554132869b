#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "node/storage/database.hpp"
#include "node/storage/disk/disk_space.hpp"
#include "node/storage/journal/journal.hpp"
#include "node/storage/overlay.hpp"

namespace bloomery::node {

// What can still be read of a database that a node has set aside. It may be the last copy, which an operator
// can choose to go on from (R20), so it is carried over to the new one. Nothing vouches for it.
class SetAsideDatabase {
 public:
  // Whether a second copy leaves the disk its reserve, and the keys take only a part of the memory.
  [[nodiscard]] static bool fits(const std::filesystem::path& folder, DiskSpace disk, std::uint64_t memory);

  // It takes in the journal too, if the folder is the log's. Neither that nor its `note` is changed.
  SetAsideDatabase(const std::filesystem::path& folder, const std::filesystem::path& note);

  // Synced.
  [[nodiscard]] Stored<void> copy_to(Database& target, std::uint32_t shards);

 private:
  std::unique_ptr<Database> stored_;
  Overlay shown_{stored_.get()};
  std::unique_ptr<Journal> journal_;  // null for the checkpoints
};

}  // namespace bloomery::node
