#pragma once

#include "node/replication/messages.hpp"

namespace bloomery::node {

// Whether its record is sound, and its entries well formed and in order.
[[nodiscard]] bool well_formed(const Envelope& envelope);

}  // namespace bloomery::node
