#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "router/resp/call.hpp"

// What the Bloom and the cuckoo commands both ask about a whole filter.
namespace bloomery::resp {

// Makes the filter that the command names, and replies.
void reserve(Call& call, const Parsed<Settings>& settings);

using WriteMissing = void (*)(Writer&);
inline void write_not_found(Writer& out) { out.error("ERR not found"); }

// One of the two replies, unless the filter is out of reach.
void describe(Call& call, const std::string& name, WriteMissing if_missing,
              std::function<void(const Description&)> write);

// A table grows without layers, and no client should take it for overfull.
[[nodiscard]] std::uint64_t capacity_to_show(const Description& filter);

}  // namespace bloomery::resp
