#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/protocol/cluster_record.hpp"

namespace bloomery::node {

// The cluster's records, in the shard that keeps them. They are never cold.
class RecordTable {
 public:
  explicit RecordTable(ClusterRecords records);

  [[nodiscard]] const ClusterRecords& all() const { return records_; }
  [[nodiscard]] std::map<std::string, std::string> of(RecordKind kind) const;

  // 0 if there are none. Unlike a counter, it tells two states apart also after the shard has gone back.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

  // No value erases the record. Gives whether there was one.
  bool write(const RecordKey& key, const std::optional<std::string>& value);

 private:
  ClusterRecords records_;
  std::uint64_t digest_;
};

}  // namespace bloomery::node
