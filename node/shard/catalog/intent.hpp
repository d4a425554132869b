#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "node/shard/entry.hpp"

// The changes of a name that need other shards, as a state machine. A new step goes at the end of Step, which
// is stored, and does not compile until each of the three functions here has its case.
namespace bloomery::node {

class Catalog;
class ReplyMemory;

// What a name waits for (R5). A step ends when other shards have done what stands beside it.
//
//   create   making, or on a failure removing
//   drop     removing
//   import   staging, loading, then switching; or on a failure removing
//   replace  claiming, then switching; or on a failure yielding. Its source goes through leaving to lent.
enum class Step : std::uint8_t {
  making,     // make the filter's partitions
  removing,   // remove them
  staging,    // make them
  loading,    // nothing: a router fills them, and says when it is done
  claiming,   // lock the source's name
  yielding,   // unlock it
  switching,  // seal the outgoing filter by removing its partitions, and erase the source's name
  leaving,    // raise the filter's generation, so that no request under this name reaches it
  lent,       // nothing: the claimant says whether it took the filter
};

struct Intent {
  LogIndex index = 0;  // of the entry that began this step
  Step step = Step::making;
  Ticket ticket;
  std::optional<Error> failure;        // that this step cleans up after
  std::optional<Descriptor> outgoing;  // keeps the name until the entry's own filter takes it
  std::string from;                    // the source's name, in a replace
  Claimant claimant;                   // in a replace, at both names
};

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
void conclude(Catalog& catalog, ReplyMemory& replies, const command::Conclude& outcome, LogIndex index);

}  // namespace bloomery::node
