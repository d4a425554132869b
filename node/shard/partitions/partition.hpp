#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "common/filter/core/partition_state.hpp"
#include "common/filter/core/sizing.hpp"
#include "common/protocol/check_counts.hpp"
#include "common/protocol/intent.hpp"
#include "common/protocol/last_add.hpp"
#include "node/shard/partitions/claim_table.hpp"
#include "node/shard/replies/paged_replies.hpp"

namespace bloomery::node {

// What the checkpointer knows of a partition's stored form. Only it looks inside.
using CheckpointInfo = std::unique_ptr<char[]>;  // NOLINT(*-avoid-c-arrays): a string is four times as wide

// All that one checkpoint holds (R15). There may be millions, so with its node in a map it fits 192 bytes.
class Partition {
 public:
  filter::Goal goal;
  LogIndex position = 0;  // of the last entry that changed it; replay skips those up to here
  filter::AnyState state;
  LastAdd last_add;
  std::uint32_t generation = 0;

  // These six are this replica's own, and no part of the state.
  bool changed = false;  // since the last round began
  bool unused = false;   // since it was fetched
  mutable bool checks_unsaved = false;
  mutable CheckCounts checked;
  Instant used_at;
  CheckpointInfo stored;

  [[nodiscard]] const PagedReplies& paged_replies() const;
  [[nodiscard]] bool has_replies() const {
    return timed_ && (timed_->paged_replies.footprint() > 0 || timed_->replies);
  }

  // Runs `change` on the paged replies.
  template <class Change>
  void change_replies(Change change) {
    change(timed().paged_replies);
    drop_timed_if_empty();
  }

  // Those from a checkpoint of version 1, which only expire.
  [[nodiscard]] const ReplyMemory& replies() const;
  void set_replies(ReplyMemory replies);

  // Null if it has none.
  [[nodiscard]] const ClaimTable* claims() const { return timed_ ? timed_->claims.get() : nullptr; }
  void restore_claims(std::span<const ClaimedKey> claims);

  // Forgets replies and claims that are past. Gives the bytes of the stored pages that have expired.
  std::uint64_t sweep(ShardTime now);

  // While it is rolling and holds keys.
  [[nodiscard]] std::optional<ShardTime> rotation_due() const {
    return timed_ ? timed_->rotation_due : std::nullopt;
  }
  void set_rotation_due(std::optional<ShardTime> due);

  // While it is rolling, and has generations that were not made to its `goal`.
  [[nodiscard]] std::optional<filter::Transition> transition() const {
    return timed_ && timed_->transition ? std::optional{*timed_->transition} : std::nullopt;
  }
  void set_transition(const std::optional<filter::Transition>& transition);

  // What a copy of it must be told of that.
  [[nodiscard]] std::optional<filter::EarlierSettings> earlier_settings() const;

  // Of the generation that its next rotation will begin.
  [[nodiscard]] filter::LayerGeometry next_first_layer() const;

  [[nodiscard]] Handover handover() const { return timed_ ? timed_->handover : Handover{}; }
  void set_handover(Handover handover);  // one that is retired loses its layers and claims

  // The latest rebuild that its filter's adds were to be mirrored to (R25), or 0.
  [[nodiscard]] RebuildId rebuild() const { return timed_ ? timed_->rebuild : 0; }
  void set_rebuild(RebuildId id);

  // It has none if it is retired, or a stub, which stands during a replay for one that a later entry removes.
  [[nodiscard]] bool has_bits() const { return state->bytes() > 0; }
  [[nodiscard]] bool is_stub() const { return !has_bits() && !handover().retired; }

  // What it has answered to a write of so many keys, or else inherited with it.
  [[nodiscard]] std::optional<std::vector<filter::Answer>> earlier_answers(const Attempt& attempt,
                                                                           std::size_t keys) const;
  [[nodiscard]] bool has_taken(const Attempt& attempt) const { return recall(attempt).has_value(); }

  // A repeat gets the first answer for each key that was settled, and tries the rest again. From version 2
  // on, it renews every key of a rolling filter, and leaves one unsettled if there is no room for that. It
  // ends the claims on the keys that it puts in.
  void add(const Attempt& attempt, std::span<const filter::KeyHash> hashes,
           std::span<filter::Answer> answers);

  // A repeat gets the first answers, and changes nothing for the keys that have one.
  void remove(const Attempt& attempt, std::span<const filter::KeyHash> hashes,
              std::span<filter::Answer> answers);

  void claim(Lease lease, ShardTime now, std::span<const filter::KeyHash> hashes,
             std::span<ClaimAnswer> answers);

  // A repeat is as that of a remove.
  void release(const Attempt& attempt, std::span<const filter::KeyHash> hashes,
               std::span<filter::Answer> answers);

  // False if it has no room for the piece's keys. A repeat changes nothing. But pieces with a `range` share
  // their merge's ticket, and none may overlap its merged_range(), which is the last run of adjacent ones.
  [[nodiscard]] bool unite(const Attempt& attempt, const filter::Piece& piece,
                           std::optional<filter::HashRange> range = {});
  [[nodiscard]] std::optional<filter::HashRange> merged_range(const Attempt& attempt) const;

  // Takes a turn of its parent's copy. A repeat changes nothing.
  void fill(const Attempt& attempt, const std::optional<filter::Piece>& piece, const filter::Patch& patch,
            std::optional<Duration> rotates_in, std::span<const ClaimedKey> claims,
            std::optional<filter::EarlierSettings> settings = {});

  void load(ShardTime now, const filter::Piece& piece);

  // `smaller` stands in for next_first_layer().
  void rotate(ShardTime now, const std::optional<filter::LayerGeometry>& smaller = {});

  // Gives a rolling one other settings, for the generations to come. A repeat changes nothing.
  void change_goal(ShardTime now, const filter::Goal& changed_goal, const filter::LayerGeometry& first_layer);

  [[nodiscard]] std::uint64_t footprint() const {
    return overhead_bytes + state->bytes() + (timed_ ? timed_->footprint() : 0);
  }

  // What an idle one costs in memory beside its bits. docs/memory.md has the parts.
  static constexpr std::uint64_t overhead_bytes = 352;

 private:
  // What an idle partition has none of.
  struct Timed {
    PagedReplies paged_replies;
    std::unique_ptr<ReplyMemory> replies;
    std::unique_ptr<ClaimTable> claims;
    std::optional<ShardTime> rotation_due;
    Handover handover;
    RebuildId rebuild = 0;
    std::unique_ptr<filter::Transition> transition;

    [[nodiscard]] std::uint64_t footprint() const {
      return timed_bytes + paged_replies.footprint() + (replies ? replies->bytes() : 0) +
             (claims ? claims->footprint() : 0) + (transition ? sizeof *transition : 0);
    }
  };
  static constexpr std::uint64_t timed_bytes = 160;  // with its place in the shard's sets

  using Earlier = std::optional<ReplyMemory::Remembered>;
  [[nodiscard]] Earlier recall(const Attempt& attempt) const;
  void remember(const Attempt& attempt, const Earlier& earlier, std::string_view reply);

  // Runs `change` on the table, which it has only while that holds a claim.
  template <class Change>
  void change_claims(Change change);
  void end_claims(std::span<const filter::KeyHash> hashes, std::span<const filter::Answer> added);

  // Once it has taken the layers of an original, and is to go on with `first_layer`.
  void inherit_transition(const filter::LayerGeometry& first_layer,
                          std::optional<filter::EarlierSettings> earlier);
  [[nodiscard]] std::optional<ShardTime> next_rotation(ShardTime now) const;

  Timed& timed();
  void drop_timed_if_empty();

  std::unique_ptr<Timed> timed_;
};

}  // namespace bloomery::node
