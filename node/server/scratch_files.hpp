#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "common/filter/core/paged_memory.hpp"

namespace bloomery::node {

// Lends layers that lie in files, for committed entries that must be applied although --max-memory has no
// room for their filter (R7). The files have no names, so nothing is left of them after a crash. Their pages
// are kept out of the process's resident memory, and the kernel can drop them from its cache.
class ScratchFiles final : public filter::PagedMemory::Lender {
 public:
  explicit ScratchFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Null if the disk would become too full.
  [[nodiscard]] std::byte* lend(std::size_t bytes) override;
  void take_back(std::byte* start) override;
  void will_touch(std::byte* start, std::size_t places) override;

 private:
  std::filesystem::path folder_;
  std::mutex mutex_;
  std::map<std::byte*, std::size_t> mappings_;
  std::set<std::byte*> touched_;  // these two are since their pages were last unmapped
  std::size_t places_ = 0;
};

}  // namespace bloomery::node
