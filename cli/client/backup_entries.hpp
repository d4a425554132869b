#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "cli/client/manifest.hpp"

namespace bloomery {

struct BackupEntry {
  std::string id;
  int pass = 0;  // the last that listed it under this name
  manifest::Item item;
};

// What a backup has so far, in a nameless file, so that its memory does not grow with the number of filters.
// It is first written and then read, in the same order.
class BackupEntries {
 public:
  Result<void> open(const std::filesystem::path& folder);
  void write(const BackupEntry& entry);

  // Fails if anything was not written or read. Goes back to the first entry.
  Result<void> rewind();

  // Null after the last.
  [[nodiscard]] const BackupEntry* peek() const { return next_ ? &*next_ : nullptr; }
  BackupEntry take();

 private:
  void read_next();

  std::filesystem::path folder_;
  std::fstream file_;
  std::uint64_t written_ = 0;
  std::uint64_t read_ = 0;
  std::optional<BackupEntry> next_;
};

}  // namespace bloomery
