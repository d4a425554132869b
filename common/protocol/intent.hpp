#pragma once

#include "common/base/error.hpp"
#include "common/protocol/chunk_load.hpp"
#include "common/protocol/descriptor.hpp"

// A change of a name that needs other shards. It is stored format: add at the end.
namespace bloomery {

// Names one replace: the shard that carries it out, and the entry that began it there.
struct LockOwner {
  ShardId home = 0;
  LogIndex index = 0;

  bool operator==(const LockOwner&) const = default;
};

// What a name waits for (R5). A step ends when other shards have done what stands beside it.
//
//   create   making, or on a failure removing
//   drop     removing
//   import   staging, loading, then switching; or on a failure removing
//   replace  locking, then switching; or on a failure unlocking. Its source goes through leaving to lent,
//            and a name that is to keep the outgoing filter is reserved.
//   split    halving, copying, settling; a failure leads to settling at once
//   rebuild  marking, and at its commit a replace
//   idle     sealing, then removing; or on a failure unsealing
//   change   resizing, if it is of a rolling filter's window, capacity or rate
enum class Step : std::uint8_t {
  making,     // make the filter's partitions
  removing,   // remove them
  staging,    // make them
  loading,    // nothing: routers fill them, until one says that it is done or all chunks have come
  locking,    // lock the source's name
  unlocking,  // unlock it
  switching,  // seal the outgoing filter by removing its partitions, and erase the source's name
  leaving,    // raise the filter's generation, so that no request under this name reaches it
  lent,       // nothing: the owner says whether it took the filter
  halving,    // make the halves of the last split, empty
  copying,    // fill them, and seal their parent
  settling,   // retire the parent; or if the split is abandoned, unseal it and retire the halves
  marking,    // have the filter's partitions name its rebuild
  reserved,   // nothing: the owner says whether the filter has come
  sealing,    // seal the filter's partitions, if none has had an add for its idle time
  unsealing,  // unseal them
  resizing,   // give the filter's partitions its goal and its generation
};

constexpr bool is_part_of_split(Step step) { return step >= Step::halving && step <= Step::settling; }

// How far a partition is on its way to its halves (R23). One with no halves is sealed since it is idle (R27).
struct Handover {
  std::uint32_t lower_half = 0;  // while they are filled
  bool sealed = false;           // it answers for no key, but may again
  bool retired = false;          // it never will, and has only its replies

  bool operator==(const Handover&) const = default;
};

struct Intent {
  LogIndex index = 0;  // of the entry that began this step
  Step step = Step::making;
  Ticket ticket;
  std::optional<Error> failure;        // that this step cleans up after
  std::optional<Descriptor> outgoing;  // keeps the name until the entry's own filter takes it
  std::string from;                    // the source's name, in a replace
  LockOwner owner;                     // in a replace, at all its names
  std::optional<Descriptor> kept;      // the outgoing filter under the name that it moves to, if any
  std::optional<ChunkLoad> chunks;     // in an import that comes as the chunks of a dump
};

}  // namespace bloomery
