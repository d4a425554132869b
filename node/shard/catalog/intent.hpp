#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "common/protocol/operations.hpp"

// The changes of a name that need other shards, as a state machine. A new step goes at the end of Step, which
// is stored, and does not compile until each of the three functions here has its case.
namespace bloomery::node {

class Catalog;
class ReplyMemory;

struct StepRules {
  bool visible = false;   // a lookup finds the entry's own filter, and not the outgoing one
  bool listed = false;    // and so does a list
  bool in_flux = false;   // the visible filter may be sealed, so whoever looks the name up must wait
  bool may_fail = false;  // a shard's refusal ends the step; others are tried until they succeed
  bool undoes = false;    // the entry's own filter will not keep the name
};
[[nodiscard]] StepRules rules_of(Step step);

// What the leader of `home` asks of each shard for this step. `stamp` is its position, for their Fences.
using IntentCalls = std::vector<std::pair<ShardId, Request>>;
[[nodiscard]] IntentCalls calls_for(const Descriptor& descriptor, const Intent& intent, ShardId home,
                                    std::uint32_t shards, LogPosition stamp);

// Takes an intent to its next step, which begins at `index`, or ends it and remembers the reply. The outcome
// of an earlier step changes nothing.
void finish_step(Catalog& catalog, ReplyMemory& replies, const command::FinishStep& outcome, LogIndex index,
                 ShardTime now);

}  // namespace bloomery::node
