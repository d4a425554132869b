#pragma once

#include "common/filter/core/piece.hpp"
#include "node/shard/entry.hpp"

namespace bloomery::node {

// Null unless the request carries one.
[[nodiscard]] const KeyBatch* keys_of(const Request& request);
[[nodiscard]] const filter::Piece* piece_of(const Request& request);

// Whether the parts of what was decoded agree with each other, so that acting on it is safe.
[[nodiscard]] bool well_formed(const Request& request);
[[nodiscard]] bool well_formed(const Command& command);

}  // namespace bloomery::node
