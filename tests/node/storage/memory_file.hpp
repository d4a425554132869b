#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <random>
#include <string>

#include "node/storage/journal/journal.hpp"

namespace bloomery::test {

// What a power cut leaves of a file: any of the sectors that differ from what was synced.
inline std::string tear(const std::string& written, std::string synced, std::mt19937_64& random) {
  constexpr std::size_t sector = 512;
  synced.resize(synced.size() + random() % (written.size() - synced.size() + 1));
  const unsigned lost_in = 1U << random() % 8;
  for (std::size_t at = 0; at < synced.size(); at += sector) {
    const std::size_t bytes = std::min(sector, synced.size() - at);
    if (random() % lost_in != 0) synced.replace(at, bytes, written, at, bytes);
  }
  return synced;
}

inline void overwrite(std::string& file, std::size_t offset, std::string_view bytes) {
  file.resize(std::max(file.size(), offset + bytes.size()));
  file.replace(offset, bytes.size(), bytes);
}

// The segments of a journal, and its note.
struct MemoryFiles {
  struct Content {
    std::string written;
    std::string synced;
  };

  class Handle : public node::File {
   public:
    Handle(Content& content, const bool& failing) : content_(content), failing_(failing) {}

    node::Stored<void> write(std::uint64_t offset, std::string_view bytes) override {
      overwrite(content_.written, offset, bytes);
      return {};
    }

    node::Stored<void> sync() override {
      if (failing_) return tl::unexpected{node::DiskError{node::DiskError::Kind::no_space, "a test said so"}};
      content_.synced = content_.written;
      return {};
    }

    node::Stored<void> read(std::uint64_t offset, std::size_t bytes, std::string& into) override {
      into = content_.written.substr(std::min<std::uint64_t>(offset, content_.written.size()), bytes);
      return {};
    }

   private:
    Content& content_;
    const bool& failing_;
  };

  class Opened : public node::JournalFiles {
   public:
    explicit Opened(MemoryFiles& files) : files_(files), note_(files.note, files.syncs_fail) {}

    node::Stored<std::vector<node::SegmentId>> list() override {
      std::vector<node::SegmentId> segments;
      for (const auto& [segment, content] : files_.contents) segments.push_back(segment);
      return segments;
    }

    node::Stored<std::unique_ptr<node::File>> open(node::SegmentId segment) override {
      if (!files_.contents.contains(segment)) return node::corruption("a segment is missing");
      return std::make_unique<Handle>(files_.contents[segment], files_.syncs_fail);
    }

    node::Stored<void> make(node::SegmentId segment, std::uint64_t /*room_bytes*/) override {
      files_.contents[segment] = {};
      return {};
    }

    node::Stored<void> remove(node::SegmentId segment) override {
      files_.contents.erase(segment);
      return {};
    }

    node::File& note() override { return note_; }

   private:
    MemoryFiles& files_;
    Handle note_;
  };

  std::unique_ptr<node::JournalFiles> open() { return std::make_unique<Opened>(*this); }

  void lose_power(std::mt19937_64& random) {
    const auto lose = [&](Content& file) {
      file.written = file.synced = tear(file.written, file.synced, random);
    };
    for (auto& [segment, content] : contents) lose(content);
    lose(note);
  }

  std::map<node::SegmentId, Content> contents;
  Content note;
  bool syncs_fail = false;
};

}  // namespace bloomery::test
