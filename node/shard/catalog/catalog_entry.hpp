#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "node/shard/entry.hpp"

namespace bloomery::node {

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
  std::optional<Descriptor> outgoing;  // keeps the name until the listing's filter takes it
  std::string from;                    // the source's name, in a replace
  Claimant claimant;                   // in a replace, at both names
};

// A name in use. While it has an intent, it is locked.
struct CatalogEntry {
  Descriptor descriptor;
  std::optional<Intent> intent;
};

}  // namespace bloomery::node
