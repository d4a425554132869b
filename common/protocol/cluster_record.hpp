#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

#include "common/protocol/ids.hpp"

// A few small values that belong to the whole cluster, and that every router must know. One shard keeps them
// as bytes, beside its filters. It is stored and wire format: add at the end.
namespace bloomery {

constexpr ShardId records_shard = 0;

enum class RecordKind : std::uint8_t { filter_template, token };

struct RecordKey {
  RecordKind kind{};
  std::string name;

  auto operator<=>(const RecordKey&) const = default;
};

using ClusterRecords = std::map<RecordKey, std::string>;

}  // namespace bloomery
