#pragma once

#include <array>
#include <functional>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include "common/filter/core/answer.hpp"
#include "common/filter/core/hash.hpp"
#include "common/filter/core/piece.hpp"

namespace bloomery::filter {

struct StoredPage {
  std::string bytes;
  std::size_t bytes_read = 0;  // to make it
};

// A partition's bytes, as checkpoints and the memory budget see them.
class PageStore {
 public:
  virtual ~PageStore() = default;

  [[nodiscard]] virtual std::uint64_t bytes() const = 0;
  [[nodiscard]] virtual std::uint64_t borrowed_bytes() const = 0;  // those of bytes() that a Lender gave

  [[nodiscard]] virtual bool has_page(PageId id) const = 0;
  [[nodiscard]] virtual StoredPage stored_page(PageId id) const = 0;

  // Takes what PageFormat::unpack() gives, once for each page. Does not count as a change. False if it cannot
  // be that page.
  [[nodiscard]] virtual bool restore_page(PageId id, std::span<const std::byte> bytes) = 0;

  // The pages that changed since they were last taken: their size, at most, and the pages in order.
  [[nodiscard]] virtual std::uint64_t changed_bytes() const = 0;
  [[nodiscard]] virtual std::vector<PageId> take_changed_pages() = 0;

  // The first write to a huge page can take milliseconds, and one batch makes many. Whether an add of this
  // many keys could meet so many such pages that they are better faulted in first, one call of fault_in()
  // each.
  [[nodiscard]] virtual bool needs_faults(std::size_t keys) const = 0;
  virtual void fault_in() = 0;
};

// A partition on its way into an export or a merge, and back. A piece that is given must be valid, and
// bytes_to_load() must have a value for it.
class PieceStore : public PageStore {
 public:
  // Up to `max_pages` pages from `from` on, at least 1, in a bounded time. It leaves out those with no key,
  // unless Guava's file would hold them. The caller sets the piece's partition.
  [[nodiscard]] virtual Cut cut(PageId from, std::uint32_t max_pages) const = 0;
  void for_each_piece(const std::function<void(Piece&)>& visit) const;

  // The memory that load() or unite() would take. Empty if the piece is of another geometry.
  [[nodiscard]] virtual std::optional<std::uint64_t> bytes_to_load(const Piece& piece) const = 0;

  // Copies part of a partition into its import. Neither order nor repetition matters.
  virtual void load(const Piece& piece) = 0;

  // With Capability::split. The first gives a patch for the partition of `span`, which lies within its own,
  // and leaves out the hashes of other spans, unless they share a block with it. The second takes a valid
  // one, for whose layers, as a piece without pages, bytes_to_load() has a value. A copy that gets all
  // pieces, and then patches for all hashes that were written since the first was cut, gives every answer
  // that the original gives.
  [[nodiscard]] virtual Patch patch_for(std::span<const KeyHash> hashes, Span span) const;
  virtual void apply(const Patch& patch);

  // For each of the piece's layers, about how many keys it would add, or `count_overflow`.
  [[nodiscard]] virtual std::vector<std::uint64_t> keys_gained(const Piece& piece) const = 0;

  // Adds the keys of another filter's piece. False, and no change, if there is no room for them. A repeat
  // changes nothing, except that it adds counts again, which loses no key.
  [[nodiscard]] virtual bool unite(const Piece& piece, Overfill overfill = Overfill::refused) = 0;

  // Adds all keys of another partition of its kind, once has_room_for() has allowed it with this `gained`.
  virtual void unite_whole(const PieceStore& other, std::span<const std::uint64_t> gained) = 0;
};

// Stands for the keys gained where a key's count would pass its top. No partition has room for so many.
constexpr std::uint64_t count_overflow = 2 * max_capacity;

// Why an add has left keys unsettled.
enum class Shortage : std::uint8_t {
  none,       // by now there is room for one of them
  memory,     // there will be, once it has grown
  capacity,   // it is full
  top_count,  // their counts can rise no more
};

struct Growth {
  std::vector<LayerGeometry> layers;  // for grow(), in turn
  std::uint64_t bytes = 0;
};

// Each growth costs log entries, and each layer time in every check. So where memory is short, a partition
// grows by this part of itself at least, or not at all.
constexpr std::uint64_t least_growth_share = 64;

// One partition of a filter of any kind. Its state follows from the calls made on it alone, whatever the
// kernel, and however the keys were cut into batches. Nothing that changes it uses floating point (R7).
//
// `hashes` has Hashing::width items for each key, and `answers` one slot. A call that needs a Capability
// stops the process if the kind lacks it. One that takes memory throws std::bad_alloc when the system refuses
// it.
class PartitionState : public PieceStore {
 public:
  // Never `no` for a key that was added.
  virtual void check(std::span<const KeyHash> hashes, std::span<Answer> answers) const = 0;

  // Takes keys in order. One that is held gets `no`, and any other `yes`; but one that needs room (see
  // RepeatedAdd) and finds none is `unsettled`, and changes nothing. Returns how many are.
  virtual std::size_t add(std::span<const KeyHash> hashes, std::span<Answer> answers,
                          Overfill overfill = Overfill::refused) = 0;

  // Tries again the keys that add() has left unsettled, and returns how many still are.
  std::size_t add_unsettled(std::span<const KeyHash> hashes, std::span<Answer> answers,
                            Overfill overfill = Overfill::refused);

  // For each key, its adds less its removes, or more.
  virtual void counts(std::span<const KeyHash> hashes, std::span<std::uint32_t> counts) const;

  // Takes keys in order: `yes` undid one add, and `no` tested absent and changed nothing.
  virtual void remove(std::span<const KeyHash> hashes, std::span<Answer> answers,
                      Overfill overfill = Overfill::refused);

  // Starts to load the blocks of the first few hashes, for a check or an add that follows soon.
  virtual void prefetch(std::span<const KeyHash> hashes) const = 0;

  // Drops the oldest generation, whose pages are then no more, and starts an empty one with `first`, over
  // the partition's span. If that is the dropped one's first layer, or is not given, it takes no memory.
  virtual void rotate(const std::optional<LayerGeometry>& first = {});

  [[nodiscard]] virtual Shortage shortage(const Goal& goal, std::span<const KeyHash> unsettled) const = 0;

  // What gives it room for `keys` more, or for as many as fit in `most_bytes`. It may have no layers. It may
  // use floating point, so a leader logs the result.
  [[nodiscard]] virtual Growth growth(const Goal& goal, std::uint64_t keys,
                                      std::uint64_t most_bytes) const = 0;

  // Appends an empty layer to the newest generation; or, if the kind resizes, takes at least its memory. It
  // must be valid, and of the partition's kind.
  virtual void grow(const LayerState& layer) = 0;

  // Whether a union with another partition of its geometry keeps the rate. `gained` is as for union_fits().
  [[nodiscard]] virtual bool has_room_for(const PartitionState& other,
                                          std::span<const std::uint64_t> gained) const;

  [[nodiscard]] virtual std::vector<LayerState> layers() const = 0;

  // Of all that replicas must have alike.
  [[nodiscard]] virtual std::uint64_t digest() const = 0;

  // The same unless memory has failed: it reads every key, where digest() may trust a sum kept beside them.
  [[nodiscard]] virtual std::uint64_t recomputed_digest() const { return digest(); }

  // Those of the newest generation, which next_layer() continues.
  [[nodiscard]] std::vector<LayerState> newest_layers() const;
  [[nodiscard]] std::uint64_t generation() const;  // the newest; each rotation adds one
  [[nodiscard]] virtual std::uint64_t count() const;
  [[nodiscard]] virtual double estimated_error_rate() const;

 private:
  friend class AnyState;
  virtual void move_to(void* place) noexcept = 0;
};

// The hashes of the keys that are unsettled.
[[nodiscard]] std::vector<KeyHash> unsettled_hashes(std::span<const KeyHash> hashes,
                                                    std::span<const Answer> answers);

// Owns a state of any kind, in place: on the heap it would cost each of millions of filters 32 bytes more.
class AnyState {
 public:
  // Of the default kind, with no layers.
  AnyState();

  // A new partition of `first.partition_bytes()`.
  [[nodiscard]] static AnyState start(const LayerGeometry& first);

  // For FilterKind::make_state().
  template <class State>
  AnyState(std::in_place_type_t<State> /*state*/, std::span<const LayerState> layers) {
    struct Movable final : State {
      using State::State;
      void move_to(void* place) noexcept override { new (place) Movable{std::move(*this)}; }
    };
    static_assert(sizeof(Movable) <= sizeof place_, "keep the rest of the state behind a pointer");
    new (place_.data()) Movable{layers};
  }

  AnyState(AnyState&& other) noexcept { other->move_to(place_.data()); }
  AnyState& operator=(AnyState&& other) noexcept;
  ~AnyState() { (*this)->~PartitionState(); }

  PartitionState* operator->() { return std::launder(reinterpret_cast<PartitionState*>(place_.data())); }
  const PartitionState* operator->() const {
    return std::launder(reinterpret_cast<const PartitionState*>(place_.data()));
  }
  PartitionState& operator*() { return *operator->(); }
  const PartitionState& operator*() const { return *operator->(); }

 private:
  alignas(PartitionState) std::array<std::byte, 32> place_;
};

}  // namespace bloomery::filter
