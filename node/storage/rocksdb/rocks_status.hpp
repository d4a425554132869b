#pragma once

#include <rocksdb/env.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "node/storage/database.hpp"

// For source files only.
namespace bloomery::node {

// RocksDB has no code for it.
[[nodiscard]] inline bool exceeds_quota(const rocksdb::Status& status) {
  return !status.ok() && status.ToString().ends_with(std::generic_category().message(EDQUOT));
}

// The files of `base`, on which a spent quota is a full disk. RocksDB can resume only after the latter.
// They also heed DirectReads.
[[nodiscard]] std::shared_ptr<rocksdb::Env> with_quota_as_space(rocksdb::Env& base);

[[nodiscard]] inline Stored<void> check(const rocksdb::Status& status) {
  if (status.ok()) return {};
  using Kind = DiskError::Kind;
  const bool damaged = status.IsCorruption() || status.IsPathNotFound();
  // A write that waited for a flush gets that flush's error as text.
  const bool full = status.IsNoSpace() || exceeds_quota(status) ||
                    (status.IsIncomplete() && status.ToString().find("No space") != std::string::npos);
  const Kind kind = full ? Kind::no_space : damaged ? Kind::corruption : Kind::io;
  // A compaction must read a table to replace it, but passes over a value in a blob file that is dead.
  const bool in_table = status.ToString().find(".sst") != std::string::npos;
  return tl::unexpected{DiskError{kind, status.ToString(), in_table}};
}

}  // namespace bloomery::node
