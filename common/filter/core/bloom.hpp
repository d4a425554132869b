#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "common/filter/core/answer.hpp"
#include "common/filter/core/hash.hpp"
#include "common/filter/core/kernel.hpp"
#include "common/filter/core/layers.hpp"
#include "common/filter/core/zeroed_memory.hpp"

namespace bloomery::filter {

// One partition of a filter of any type: its layers and their bits. Its state follows from the calls made on
// it alone, whatever the kernel, and however the keys were cut into batches. Nothing that changes it uses
// floating point (R7).
//
// `hashes` has kind_of(type()).hashing().width items for each key, and `answers` one slot.
class Bloom {
 public:
  Bloom() = default;

  // `kernel` is one of supported_kernels(). The default is the fastest.
  explicit Bloom(const Kernel& kernel) : kernel_{&kernel} {}

  // Makes a partition with no layers a new, empty one of `first.partition_bytes()`. Throws std::bad_alloc,
  // and changes nothing, when the system refuses the memory.
  void start(const LayerGeometry& first);

  // Appends a layer with no bits set to the newest generation. Given all of layers() in turn, it restores
  // them. The geometry must be valid and of the partition's type. Throws as start() does.
  void add_layer(const LayerState& layer);

  // Never `no` for a key that was added.
  void check(std::span<const KeyHash> hashes, std::span<Answer> answers) const;

  // Takes keys in order. One that some layer holds gets `no`, and any other `yes`. A key goes into the first
  // layer with room, or is `unsettled` and changes nothing when all are full. Returns how many are.
  //   bloom, classic: a key that is held needs no room, and changes nothing.
  //   counting:       every add needs room, and increments (R3).
  //   rolling:        a key needs room unless the newest generation holds it (R3).
  std::size_t add(std::span<const KeyHash> hashes, std::span<Answer> answers,
                  Overfill overfill = Overfill::refused);

  // Counting only. Takes keys in order: `yes` undid one add, and `no` tested absent and changed nothing.
  void remove(std::span<const KeyHash> hashes, std::span<Answer> answers);

  // Rolling only. Drops the oldest generation, whose pages are then no more, and starts an empty one in its
  // memory.
  void rotate();

  // Starts to load the blocks of the first few hashes, for a check or an add that follows soon.
  void prefetch(std::span<const KeyHash> hashes) const;

  // The first write to a huge page can take milliseconds, and one batch makes many. Whether an add of this
  // many keys could meet so many such pages that they are better faulted in first, one call of fault_in()
  // each.
  [[nodiscard]] bool needs_faults(std::size_t keys) const;
  void fault_in();

  // `bloom` while it has no layers.
  [[nodiscard]] Type type() const;
  [[nodiscard]] std::vector<LayerState> layers() const;

  // Those of the newest generation, which next_layer() continues: all, unless it is rolling.
  [[nodiscard]] std::vector<LayerState> newest_layers() const;

  // The newest. Each rotation adds one.
  [[nodiscard]] std::uint64_t generation() const;

  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] std::uint64_t borrowed_bytes() const;  // those of bytes() that a Lender gave
  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] double estimated_error_rate() const;

  // The pages that changed since they were last taken: their size, at most, and the pages in order.
  [[nodiscard]] std::uint64_t changed_bytes() const;
  [[nodiscard]] std::vector<PageId> take_changed_pages();

  // Empty if there is no such page.
  [[nodiscard]] std::span<const std::byte> page(PageId id) const;

  // Does not count as a change. False if there is no such page, or it has another size.
  [[nodiscard]] bool restore_page(PageId id, std::span<const std::byte> bytes);

  // Of every layer's state and bits.
  [[nodiscard]] std::uint64_t digest() const;

  // The rest is for piece.hpp and merge.hpp.

  // Marks it as changed. The page must exist.
  [[nodiscard]] std::span<std::byte> change_page(PageId id);

  // Sets the bits that `bytes` has set. The page must exist, and have that size.
  void merge_page(PageId id, std::span<const std::byte> bytes);

  // Gives it the layers of a valid list that agrees with its own in geometry, as far as they are newer than
  // its own or missing, and raises its counts to theirs. Throws as start() does.
  void catch_up(std::span<const LayerState> layers);

  // To `count`, if it is lower. That must be within the capacity of the layer, which is given by position.
  void raise_count(std::size_t layer, std::uint64_t count);

 private:
  struct Layer {
    Layer(const LayerState& initial, std::size_t rank);

    // Makes it the empty first layer of this generation.
    void reuse(std::uint64_t generation);

    [[nodiscard]] std::size_t rank() const { return rank_in_generation; }
    [[nodiscard]] std::uint32_t number() const { return layer_number(state.generation, rank()); }
    [[nodiscard]] LayerView view() const;

    // One byte for each page: 1 if it has changed.
    [[nodiscard]] std::byte* page_changed() const {
      const std::uint64_t bytes = state.geometry.bytes();
      return bytes <= page_bytes ? &only_page_changed : memory.data() + bytes;
    }

    LayerState state;
    ZeroedMemory memory;  // the bits, then page_changed() if there are several pages
    std::uint32_t changed_pages = 0;
    std::uint16_t faulted_huge_pages = 0;
    std::uint8_t rank_in_generation;
    mutable std::byte only_page_changed{};  // one byte beside the bits could cost them a larger size class
  };

  [[nodiscard]] std::size_t first_of_newest() const;
  [[nodiscard]] std::size_t position_of(std::uint32_t number) const;  // past the end if there is none
  [[nodiscard]] std::span<std::byte> page_memory(PageId id) const;
  [[nodiscard]] bool vectorized() const { return kernel_ != &supported_kernels().back(); }

  // Gives `act` all the keys and their slots at once, or a few at a time if a lender must hear of each touch.
  template <class Act>
  void in_steps(std::span<const KeyHash> hashes, std::span<Answer> answers, Act act) const;

  std::size_t add_at_once(std::span<const KeyHash> hashes, std::span<Answer> answers, Overfill overfill);
  void check_in(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                std::span<Answer> answers) const;
  std::size_t add_in(std::span<Layer> layers, std::span<const KeyHash> hashes, std::span<Answer> answers,
                     Overfill overfill);

  // Both stop after the key that fills the layer, and return how many keys they answered.
  std::size_t add_to(Layer& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                     std::span<Answer> answers);
  std::size_t add_unless_held(Layer& layer, std::uint64_t room, std::span<const Layer> layers,
                              std::span<const KeyHash> hashes, std::span<Answer> answers);

  // Turns `yes` into `no` for each key that an older generation holds.
  void note_renewals(std::span<const KeyHash> hashes, std::span<Answer> answers);

  const Kernel* kernel_ = &supported_kernels().front();
  std::vector<Layer> layers_;
};

}  // namespace bloomery::filter
