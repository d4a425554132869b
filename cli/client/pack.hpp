#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "cli/client/files.hpp"
#include "cli/client/manifest.hpp"

// The export files of a backup's small filters, end to end in one file. The manifest says where each lies.
namespace bloomery {

class PackWriter {
 public:
  explicit PackWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Fills in where the item lies.
  Result<void> add(manifest::Item& item, std::string_view file);

  // There is no file unless something was added.
  Result<void> commit() { return size_ > 0 ? file_.commit() : Result<void>{}; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

 private:
  std::filesystem::path folder_;
  OutputFile file_;
  std::uint64_t size_ = 0;
};

// Reads no more than the files that it is asked for.
class PackReader {
 public:
  explicit PackReader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Of a packed item. Fails unless the bytes are those that were saved under its name.
  Result<std::string> read(const manifest::Item& item);

 private:
  std::filesystem::path folder_;
  std::ifstream file_;
};

}  // namespace bloomery
