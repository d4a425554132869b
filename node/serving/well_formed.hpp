#pragma once

#include "node/replication/messages.hpp"

namespace bloomery::node {

// Null unless the request carries one.
[[nodiscard]] const KeyBatch* keys_of(const Request& request);
[[nodiscard]] const filter::Piece* piece_of(const Request& request);

// Whether the parts of a decoded frame agree with each other, so that acting on it is safe.
[[nodiscard]] bool well_formed(const Request& request);
[[nodiscard]] bool well_formed(const Envelope& envelope);

}  // namespace bloomery::node
