#include "node/serving/well_formed.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "node/shard/payload.hpp"

namespace bloomery::node {
namespace {

bool follow(LogPosition previous, std::span<const EntryPtr> entries, Epoch newest) {
  return std::ranges::all_of(entries, [&](const EntryPtr& entry) {
    const LogPosition before = std::exchange(previous, entry->position);
    return previous.index == before.index + 1 && previous.epoch >= before.epoch && previous.epoch <= newest &&
           well_formed(entry->payload);
  });
}

}  // namespace

bool well_formed(const Envelope& envelope) {
  const ShardRecord& record = envelope.record;
  if (!record.includes(record.leader) || !std::ranges::is_sorted(record.in_sync)) return false;
  if (const auto* append = std::get_if<message::Append>(&envelope.message)) {
    return follow(append->previous, append->entries, record.epoch);
  }
  if (const auto* promise = std::get_if<message::Promise>(&envelope.message)) {
    return follow(promise->committed, promise->uncommitted, record.epoch);
  }
  return true;
}

}  // namespace bloomery::node
