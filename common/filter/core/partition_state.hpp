#pragma once

#include <array>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include "common/filter/core/answer.hpp"
#include "common/filter/core/hash.hpp"
#include "common/filter/core/layers.hpp"

namespace bloomery::filter {

// A partition's bytes, as checkpoints and the memory budget see them.
class PageStore {
 public:
  virtual ~PageStore() = default;

  [[nodiscard]] virtual std::uint64_t bytes() const = 0;
  [[nodiscard]] virtual std::uint64_t borrowed_bytes() const = 0;  // those of bytes() that a Lender gave

  // Empty if there is no such page.
  [[nodiscard]] virtual std::span<const std::byte> page(PageId id) const = 0;

  // Does not count as a change. False if there is no such page, or it has another size.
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

// One partition of a filter of any kind. Its state follows from the calls made on it alone, whatever the
// kernel, and however the keys were cut into batches. Nothing that changes it uses floating point (R7).
//
// `hashes` has Hashing::width items for each key, and `answers` one slot. A call that needs a Capability
// stops the process if the kind lacks it. One that adds a layer throws std::bad_alloc when the system refuses
// the memory.
class PartitionState : public PageStore {
 public:
  // Never `no` for a key that was added.
  virtual void check(std::span<const KeyHash> hashes, std::span<Answer> answers) const = 0;

  // Takes keys in order. One that is held gets `no`, and any other `yes`; but one that needs room (see
  // RepeatedAdd) and finds none is `unsettled`, and changes nothing. Returns how many are.
  virtual std::size_t add(std::span<const KeyHash> hashes, std::span<Answer> answers,
                          Overfill overfill = Overfill::refused) = 0;

  // Takes keys in order: `yes` undid one add, and `no` tested absent and changed nothing.
  virtual void remove(std::span<const KeyHash> hashes, std::span<Answer> answers) = 0;

  // Starts to load the blocks of the first few hashes, for a check or an add that follows soon.
  virtual void prefetch(std::span<const KeyHash> hashes) const = 0;

  // Drops the oldest generation, whose pages are then no more, and starts an empty one in its memory.
  virtual void rotate() = 0;

  // Appends a layer with no bits set to the newest generation. It must be valid, and of the partition's kind.
  virtual void add_layer(const LayerState& layer) = 0;

  // Gives it the layers of a valid list that agrees with its own in geometry, as far as they are newer than
  // its own or missing, and raises its counts to theirs.
  virtual void catch_up(std::span<const LayerState> layers) = 0;

  // Both take a whole page that it has. The first copies from the original, so a repeat changes nothing; the
  // second adds the keys of another filter.
  virtual void load_page(PageId id, std::span<const std::byte> bytes) = 0;
  virtual void unite_page(PageId id, std::span<const std::byte> bytes) = 0;

  [[nodiscard]] virtual std::vector<LayerState> layers() const = 0;

  // Of every layer's state and bits.
  [[nodiscard]] virtual std::uint64_t digest() const = 0;

  // Those of the newest generation, which next_layer() continues.
  [[nodiscard]] std::vector<LayerState> newest_layers() const;
  [[nodiscard]] std::uint64_t generation() const;  // the newest; each rotation adds one
  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] double estimated_error_rate() const;

 private:
  friend class AnyState;
  virtual void move_to(void* place) noexcept = 0;
};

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
