#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "node/storage/database.hpp"

namespace bloomery::node {

using SegmentId = std::uint32_t;

// The files of a journal. Any thread may call it.
class JournalFiles {
 public:
  // The segments below this are never removed.
  static constexpr SegmentId permanent = 2;

  virtual ~JournalFiles() = default;

  [[nodiscard]] virtual Stored<std::vector<SegmentId>> list() = 0;

  // That it is missing is corruption.
  [[nodiscard]] virtual Stored<std::unique_ptr<File>> open(SegmentId segment) = 0;

  // Empty, with this much space set aside if the file system can, and in place of any that was there. Its
  // name is synced.
  [[nodiscard]] virtual Stored<void> make(SegmentId segment, std::uint64_t room_bytes) = 0;
  [[nodiscard]] virtual Stored<void> remove(SegmentId segment) = 0;

  // Says how far the segments are synced (R19).
  [[nodiscard]] virtual File& note() = 0;
};

}  // namespace bloomery::node
