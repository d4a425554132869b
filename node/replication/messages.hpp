#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "node/replication/epoch_history.hpp"
#include "node/replication/log_jobs.hpp"

// What the replicas of a shard say to each other. All of it is wire format: add at the end. Any message may
// be lost, late or repeated.
namespace bloomery::node {

// Why a node would rather not be relied on.
struct Condition {
  bool stopping = false;
  std::optional<DiskShortage> shortage;
  bool slow = false;  // its syncs take much longer than those of its peers (R30)

  [[nodiscard]] bool can_write() const { return !stopping && !shortage; }
  [[nodiscard]] bool healthy() const { return can_write() && !slow; }
};

namespace message {

// From the leader. With no entries it is a heartbeat; either way, taking it grants a lease.
struct Append {
  LogPosition previous;
  std::vector<EntryPtr> entries;
  LogIndex commit = 0;
  LogIndex keep_after = 0;  // some replica may still need the entries after this one
  Instant sent_at;
  std::uint32_t round = 0;  // rises whenever the leader goes back in its log

  // In this session, the follower is whole once it holds the log up to `goal`.
  std::uint64_t session = 0;
  LogIndex goal = 0;

  bool established = false;  // no earlier leader can serve any more
  bool stuck = false;        // the leader cannot commit, and would be glad to be replaced

  Epoch loss = 0;  // in which writes were last given up; no copy from before it may follow on (R20)

  Duration lease{};  // how long after `sent_at` the leader will count on it
};

struct Appended {
  std::uint64_t session = 0;  // changes whenever the follower may have lost entries
  Instant sent_at;            // of the latest Append
  std::uint32_t round = 0;
  LogIndex match = 0;                    // synced, and known to equal the leader's log
  std::optional<LogIndex> resume_after;  // if that Append did not follow on
  Completeness completeness = Completeness::empty;
  Condition condition;
};

struct PreVote {
  std::uint64_t id = 0;
};
struct PreVoteReply {
  std::uint64_t id = 0;
  bool rejects = false;
};

// From the winner of an epoch, before it leads (R9).
struct Prepare {
  LogPosition last;
};
struct Promise {
  Completeness completeness = Completeness::empty;
  LogPosition last;
  LogPosition committed;
  std::vector<EntryPtr> uncommitted;  // only if `last` is later than the winner's
};

struct TakeOver {};
struct Outdated {};  // says only that the envelope's record is newer

struct Chunk {
  std::uint64_t session = 0;
  std::uint64_t snapshot = 0;
  std::uint32_t number = 0;
  std::shared_ptr<const std::vector<Record>> records;
  bool last = false;
  EpochHistory history;  // of the leader's whole log, in the first chunk
};
struct ChunkStored {
  std::uint64_t snapshot = 0;
  std::uint32_t number = 0;
  bool refused = false;
};

struct Reserve {
  Reservation memory;     // with no bytes, gives it back
  std::string footprint;  // encoded by the state machine: all that must fit together with it
};

struct Reserved {
  // A follower refuses these unasked, with each ack, while it lacks the memory. A reservation's id is odd.
  static constexpr std::uint64_t for_replies = 0;
  static constexpr std::uint64_t for_next_entry = 2;

  std::uint64_t id = 0;
  std::optional<std::uint64_t> only_free;  // if it did not fit
  bool making_room = false;  // so ask again; otherwise `only_free` is all that it could ever have, or 0 if
                             // the system refuses
};

}  // namespace message

using Message = std::variant<message::Append, message::Appended, message::PreVote, message::PreVoteReply,
                             message::Prepare, message::Promise, message::TakeOver, message::Outdated,
                             message::Chunk, message::ChunkStored, message::Reserve, message::Reserved>;

// Names the shard and the epoch of every message (R8).
struct Envelope {
  ShardId shard = 0;
  NodeId from = 0;
  ShardRecord record;  // the newest that the sender has seen
  Message message;
  LogPosition mark;  // the highest that the sender knows (R17)

  [[nodiscard]] std::span<const EntryPtr> entries() const {
    if (const auto* append = std::get_if<message::Append>(&message)) return append->entries;
    if (const auto* promise = std::get_if<message::Promise>(&message)) return promise->uncommitted;
    return {};
  }
};

// Whether the record and the positions of the entries make sense. It does not look into payloads.
[[nodiscard]] inline bool well_formed(const Envelope& envelope) {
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
