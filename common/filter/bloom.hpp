#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "common/filter/answer.hpp"
#include "common/filter/geometry.hpp"
#include "common/filter/hash.hpp"
#include "common/filter/kernel.hpp"
#include "common/filter/zeroed_memory.hpp"

namespace bloomery::filter {

struct LayerState {
  LayerGeometry geometry;
  std::uint64_t count = 0;  // keys that this layer took

  bool operator==(const LayerState&) const = default;
};

struct PageId {
  std::uint32_t layer = 0;
  std::uint32_t page = 0;

  auto operator<=>(const PageId&) const = default;
};

// One partition of a blocked Bloom filter: its layers and their bits. Its state follows from the calls
// made on it alone, whatever the kernel, and however the keys were cut into batches.
class Bloom {
 public:
  Bloom() = default;

  // `kernel` is one of supported_kernels(). The default is the fastest.
  explicit Bloom(const Kernel& kernel) : kernel_{&kernel} {}

  // Appends a layer with no bits set. A `count` other than 0 is for restoring one. The geometry must be
  // valid. Throws std::bad_alloc, and changes nothing, when the system refuses the memory.
  void add_layer(const LayerState& layer);

  // Never `no` for a key that was added. `answers` has one slot per hash.
  void check(std::span<const KeyHash> hashes, std::span<Answer> answers) const;

  // Takes keys in order. One that some layer holds gets `no` and changes nothing. Any other goes into the
  // first layer with room and gets `yes`, or is `unsettled` when all are full. Returns how many are.
  std::size_t add(std::span<const KeyHash> hashes, std::span<Answer> answers);

  // Starts to load the blocks of the first few hashes, for a check or an add that follows soon.
  void prefetch(std::span<const KeyHash> hashes) const;

  [[nodiscard]] std::vector<LayerState> layers() const;
  [[nodiscard]] std::uint64_t bytes() const;

  // The pages that changed since they were last taken: their size, at most, and the pages in order.
  [[nodiscard]] std::uint64_t changed_bytes() const;
  [[nodiscard]] std::vector<PageId> take_changed_pages();

  // Empty if there is no such page.
  [[nodiscard]] std::span<const std::byte> page(PageId id) const;

  // Does not count as a change. False if there is no such page, or it has another size.
  [[nodiscard]] bool restore_page(PageId id, std::span<const std::byte> bytes);

  // Sets the bits that `bytes` has set. The page must exist, and have that size.
  void merge_page(PageId id, std::span<const std::byte> bytes);

  // To `count`, if it is lower. That must be within the layer's capacity.
  void raise_count(std::size_t layer, std::uint64_t count);

  // Of every layer's geometry, count and bits.
  [[nodiscard]] std::uint64_t digest() const;

 private:
  struct Layer {
    LayerState state;
    ZeroedMemory bits;
    ZeroedMemory page_changed;  // one byte a page, 0 or 1
    std::uint64_t changed_pages = 0;
  };

  [[nodiscard]] LayerView view(std::size_t layer) const;
  [[nodiscard]] std::span<std::byte> page_memory(PageId id) const;

  // Both stop after the key that fills the layer, and return how many keys they answered.
  std::size_t add_to(std::size_t layer, std::span<const KeyHash> hashes, std::span<Answer> answers);
  std::size_t add_unless_held(std::size_t layer, std::span<const KeyHash> hashes, std::span<Answer> answers);

  const Kernel* kernel_ = &supported_kernels().front();
  std::vector<Layer> layers_;
};

}  // namespace bloomery::filter
