#pragma once

#include <optional>
#include <string>
#include <vector>

#include "node/shard/catalog/catalog.hpp"

// What the commands that change the catalog have in common.
namespace bloomery::node {

class ShardState;

// The reply to a repeat, the refusal of a write that is late, or what one gets while the name is locked.
[[nodiscard]] std::optional<Response> precheck_write(const ShardState& state, const Ticket& ticket,
                                                     const std::string& name, ShardTime now);

[[nodiscard]] Error no_such_filter(const std::string& name);
[[nodiscard]] std::optional<Error> id_mismatch(const std::string& name,
                                               const std::optional<Descriptor>& existing,
                                               const std::optional<std::vector<FilterId>>& only_ids);

// Success while a router may load the filter.
[[nodiscard]] Response import_status(const Catalog& catalog, const std::string& name, FilterId filter);

// The time that was left when the descriptor set out is counted from its arrival, which errs on the late
// side.
[[nodiscard]] Descriptor arrived(Descriptor filter, ShardTime now);

}  // namespace bloomery::node
