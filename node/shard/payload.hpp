#pragma once

#include "common/protocol/shard_call.hpp"
#include "node/replication/entry.hpp"

// Commands as the log carries them.
namespace bloomery::node {

[[nodiscard]] Payload payload_of(Command command);

// Null for bytes that are no command of this version. Only the first call decodes.
[[nodiscard]] const Command* decode(const Payload& payload);

// Whether it decodes to a command that is safe to apply.
[[nodiscard]] bool well_formed(const Payload& payload);

// For an entry whose payload is well formed.
[[nodiscard]] const Command& command_of(const Entry& entry);

}  // namespace bloomery::node
