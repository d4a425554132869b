#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "node/storage/disk/disk_space.hpp"
#include "node/storage/journal/journal.hpp"
#include "node/storage/rocksdb/rocks_database.hpp"

namespace bloomery::node {

// The journal of the log database that was opened with this path and these options. It is recovered, or new.
[[nodiscard]] Stored<std::unique_ptr<Journal>> open_journal(Database& log, const std::filesystem::path& path,
                                                            const RocksOptions& options, DiskSpace disk = {});

[[nodiscard]] std::string segment_name(SegmentId segment);
[[nodiscard]] Stored<std::vector<SegmentId>> segments_in(const std::filesystem::path& folder);

}  // namespace bloomery::node
