#include "node/storage/rocksdb/loose_files.hpp"

#include <fmt/core.h>

#include <fstream>
#include <map>
#include <utility>
#include <vector>

#include "node/storage/rocksdb/journal_files.hpp"
#include "node/storage/salvage/table_file.hpp"

namespace bloomery::node {
namespace {

// As many of these bytes as there are.
std::string bytes_of(const std::filesystem::path& path, std::uint64_t offset, std::uint64_t count) {
  std::error_code missing;
  const std::uint64_t size = std::filesystem::file_size(path, missing);
  if (missing || offset >= size) return {};
  std::string bytes(std::min(count, size - offset), '\0');
  std::ifstream file{path, std::ios::binary};
  file.seekg(static_cast<std::streamoff>(offset))
      .read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  bytes.resize(static_cast<std::size_t>(file.gcount()));
  return bytes;
}

class UntouchedFile : public File {
 public:
  explicit UntouchedFile(std::filesystem::path path) : path_(std::move(path)) {}

  Stored<void> write(std::uint64_t /*offset*/, std::string_view /*bytes*/) override { return {}; }
  Stored<void> sync() override { return {}; }
  Stored<void> read(std::uint64_t offset, std::size_t bytes, std::string& into) override {
    into = bytes_of(path_, offset, bytes);
    return {};
  }

 private:
  std::filesystem::path path_;
};

class UntouchedFiles : public JournalFiles {
 public:
  UntouchedFiles(std::filesystem::path folder, std::filesystem::path note)
      : folder_(std::move(folder)), note_(std::move(note)) {}

  Stored<std::vector<SegmentId>> list() override {
    return segments_in(folder_).value_or(std::vector<SegmentId>{});
  }
  Stored<std::unique_ptr<File>> open(SegmentId segment) override {
    return std::make_unique<UntouchedFile>(folder_ / segment_name(segment));
  }
  Stored<void> make(SegmentId /*segment*/, std::uint64_t /*room_bytes*/) override { return {}; }
  Stored<void> remove(SegmentId /*segment*/) override { return {}; }
  File& note() override { return note_; }

 private:
  std::filesystem::path folder_;
  UntouchedFile note_;
};

class LooseFiles : public Database {
 public:
  explicit LooseFiles(std::filesystem::path folder) : folder_(std::move(folder)) {
    std::error_code missing;
    for (const auto& file : std::filesystem::directory_iterator{folder_, missing}) {
      if (file.path().extension() != ".sst") continue;
      table::read_changes(bytes_of(file, 0, UINT64_MAX),
                          [this](const table::Change& change) { take(change); });
    }
    for (const auto& [first, end, sequence] : erasures_) {
      for (auto next = versions_.lower_bound(first); next != versions_.end() && next->first < end; ++next)
        next->second.erased = next->second.erased || next->second.sequence < sequence;
    }
  }

  Stored<void> write(const Batch& /*batch*/) override { return sync(); }
  Stored<void> sync() override { return tl::unexpected{DiskError{DiskError::Kind::io, "it is only read"}}; }
  std::unique_ptr<Snapshot> snapshot() override { return std::make_unique<View>(*this); }

 private:
  struct Version {
    std::uint64_t sequence = 0;
    bool erased = false;
    std::string value;
    std::optional<table::BlobPlace> blob;
  };
  struct Erasure {
    std::string first;
    std::string end;
    std::uint64_t sequence = 0;
  };

  class View : public Snapshot {
   public:
    explicit View(const LooseFiles& files) : files_(files) {}

    Stored<void> skip_scan(std::string_view first, std::string_view end, const Visit& visit,
                           std::string& skip_to) override {
      for (auto next = files_.versions_.lower_bound(first);
           next != files_.versions_.end() && next->first < end; ++next) {
        const auto& [key, version] = *next;
        if (!version.erased && key >= skip_to && !visit(key, files_.value_of(version))) break;
      }
      return {};
    }

   private:
    const LooseFiles& files_;
  };

  void take(const table::Change& change) {
    using Kind = table::Change::Kind;
    if (change.kind == Kind::erase_range)
      return erasures_.push_back({std::string{change.key}, std::string{change.operand}, change.sequence});
    Version& newest = versions_[std::string{change.key}];
    if (change.sequence >= newest.sequence)
      newest = {change.sequence, change.kind == Kind::erase, std::string{change.operand}, change.blob};
  }

  [[nodiscard]] std::string value_of(const Version& version) const {
    if (!version.blob) return version.value;
    const auto [file, offset, bytes] = *version.blob;
    return bytes_of(folder_ / fmt::format("{:06}.blob", file), offset, bytes);
  }

  std::filesystem::path folder_;
  std::map<std::string, Version, std::less<>> versions_;
  std::vector<Erasure> erasures_;
};

}  // namespace

std::unique_ptr<Database> read_loose_files(const std::filesystem::path& folder) {
  return std::make_unique<LooseFiles>(folder);
}

std::unique_ptr<Journal> untouched_journal(Database& log, const std::filesystem::path& folder,
                                           const std::filesystem::path& note) {
  return std::make_unique<Journal>(log, std::make_unique<UntouchedFiles>(folder, note), SegmentSizes{1});
}

}  // namespace bloomery::node
