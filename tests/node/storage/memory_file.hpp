#pragma once

#include <algorithm>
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

// The two files of a journal, and its note.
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

  node::Journal::Files open() {
    return {std::make_unique<Handle>(contents[0], syncs_fail),
            std::make_unique<Handle>(contents[1], syncs_fail),
            std::make_unique<Handle>(contents[2], syncs_fail)};
  }

  void lose_power(std::mt19937_64& random) {
    for (Content& file : contents) file.written = file.synced = tear(file.written, file.synced, random);
  }

  std::array<Content, 3> contents;
  bool syncs_fail = false;
};

}  // namespace bloomery::test
