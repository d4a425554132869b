#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "filter.hpp"

namespace bloomery::filter {

// The filter of a file that is replaced from time to time, as by `bloomery export --if-changed`. Any number
// of threads may call any of its members at once.
class FilterFile {
 public:
  // Reads the file into memory, and throws as Filter::read does.
  explicit FilterFile(const std::filesystem::path& path, FileFormat format = FileFormat::bloomery);

  // Reads the file again if it has changed, and is true if it has another version. Checks go on meanwhile
  // with the old filter, and those that begin after it has returned get the new one. If it throws, as for a
  // file that is missing or damaged, the old filter stays in use.
  bool reopen();

  // As Filter's. One version answers for all the keys of a batch.
  [[nodiscard]] bool check(std::string_view key) const;
  [[nodiscard]] std::vector<bool> check(std::span<const std::string_view> keys) const;

  // The filter that is in use. It stays as it is, and in memory, for as long as the pointer is kept.
  [[nodiscard]] std::shared_ptr<const Filter> snapshot() const;

  // Of the file that is in use, as `bloomery info --file` prints it.
  [[nodiscard]] std::string version() const;

  // One that was moved from can only be assigned to or destroyed.
  FilterFile(FilterFile&& other) noexcept;
  FilterFile& operator=(FilterFile&& other) noexcept;
  ~FilterFile();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace bloomery::filter
