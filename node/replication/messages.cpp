#include "node/replication/messages.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::node {

bool well_formed(const Envelope& envelope) {
  const ShardRecord& record = envelope.record;
  if (!record.includes(record.leader) || !std::ranges::is_sorted(record.in_sync)) return false;
  LogPosition previous;
  if (const auto* append = std::get_if<message::Append>(&envelope.message)) previous = append->previous;
  if (const auto* promise = std::get_if<message::Promise>(&envelope.message)) previous = promise->committed;
  return std::ranges::all_of(envelope.entries(), [&](const EntryPtr& entry) {
    const LogPosition before = std::exchange(previous, entry->position);
    return previous.index == before.index + 1 && previous.epoch >= before.epoch &&
           previous.epoch <= record.epoch;
  });
}

}  // namespace bloomery::node
