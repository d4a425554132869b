#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "common/filter/core/export_file.hpp"
#include "router/service/shard_calls.hpp"

namespace bloomery {

class Export;

// The versions of the files that filters export as. Only reading a filter whole tells its version, so that is
// done once for each revision, and a poll of an unchanged filter then costs as much as a description.
//
// An export that began at a revision may hold later writes too. But then the filter has left that revision,
// and whoever still asks by it began before those writes, and may be answered with them.
class FileVersions {
 public:
  using Found = Done<std::optional<std::uint64_t>>;

  // Proxies give up on a reply that is slow to begin.
  static constexpr Duration longest_search = 20s;
  static constexpr std::size_t most_kept = 4096;

  explicit FileVersions(const Clock& clock) : clock_(clock) {}

  // `unread` is read if need be, for all who ask meanwhile. Gives none if that takes too long.
  void find(const std::shared_ptr<Export>& unread, Found done);

  void note(const Export& ended, std::uint64_t version);

 private:
  struct Known {
    std::uint64_t revision = 0;
    std::uint64_t version = 0;
  };

  [[nodiscard]] std::optional<std::uint64_t> known(const Export& source) const;
  void read_on(const std::shared_ptr<Export>& source, Instant deadline);
  void answer(const Export& source, const Result<std::optional<std::uint64_t>>& version);

  const Clock& clock_;
  std::map<std::pair<FilterId, filter::FileFormat>, Known> known_;
  std::map<std::pair<FilterId, std::uint64_t>, std::vector<Found>> waiting_;  // by revision
};

}  // namespace bloomery
