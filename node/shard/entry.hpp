#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/protocol/shard_call.hpp"
#include "node/replication/entry.hpp"

// What a shard's log holds. All of it is stored and wire format: add at the end.
namespace bloomery::node {

struct PartitionId {
  FilterId filter = 0;
  std::uint32_t index = 0;

  auto operator<=>(const PartitionId&) const = default;
};

namespace command {

struct Pass {};  // opens an epoch, or lets time pass

struct Add {
  Ticket ticket;
  std::shared_ptr<const KeyBatch> keys;
};

struct NewLayers {
  PartitionId partition;
  std::uint32_t first = 0;  // ignored unless the partition has exactly this many
  std::vector<filter::LayerGeometry> layers;
  std::uint64_t generation = 0;  // likewise, unless this is its newest
};
struct Grow {
  std::vector<NewLayers> growths;
};

struct Create {
  Ticket ticket;
  Descriptor descriptor;
};
struct Drop {
  Ticket ticket;
  request::Drop target;
};

struct BeginImport {
  Ticket ticket;
  request::BeginImport import;
};
struct EndImport {
  Ticket ticket;
  request::EndImport import;
};
struct Replace {
  Ticket ticket;
  request::Replace target;
};

struct SetExpiry {
  Ticket ticket;
  request::SetExpiry target;
};

// Drops the filter if it is due by this entry's time.
struct Expire {
  std::string name;
};

struct Remove {
  Ticket ticket;
  std::shared_ptr<const KeyBatch> keys;
};

// Rotates those that are due by this entry's time (R3).
struct Rotate {
  std::vector<PartitionId> partitions;
};

struct Unite {
  Ticket ticket;
  request::LoadPiece load;
};

// Every shard has done what a filter's intent asked, or one could not.
struct Conclude {
  std::string name;
  LogIndex intent = 0;
  std::optional<Error> failure;
};

// Opens an epoch whose leader may lack keys (R20).
struct AcceptLoss {};

}  // namespace command

using Command =
    std::variant<command::Pass, command::Add, command::Grow, command::Create, command::Drop,
                 command::Conclude, request::MakePartitions, request::RemovePartitions, request::Digest,
                 request::LoadPiece, command::BeginImport, command::EndImport, command::Replace,
                 request::ClaimName, request::ReleaseName, request::RaiseGeneration, command::SetExpiry,
                 command::Expire, command::Remove, command::Rotate, command::Unite, command::AcceptLoss,
                 request::MarkLost, request::CloseLoss>;

// About what it takes on disk and on the wire.
[[nodiscard]] std::uint64_t weight(const filter::Piece& piece);

}  // namespace bloomery::node
