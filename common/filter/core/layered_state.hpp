#pragma once

#include <algorithm>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/kernel.hpp"
#include "common/filter/core/paged_memory.hpp"

namespace bloomery::filter {

struct Layer {
  Layer(const LayerState& initial, std::size_t rank_in_generation)
      : state{initial},
        memory{initial.geometry.bytes(), initial.geometry.kind().model().keeps_summary()},
        rank{static_cast<std::uint8_t>(rank_in_generation)} {}

  [[nodiscard]] std::uint32_t number() const { return layer_number(state.generation, rank); }
  [[nodiscard]] LayerView view() const;

  // By its number in the whole layer. Empty if the partition does not hold it.
  [[nodiscard]] std::span<std::byte> page(std::uint32_t index) const;

  // Counts what a kernel has added. Returns how many keys it answered.
  std::size_t record(const AddProgress& progress);

  LayerState state;
  [[no_unique_address]] PagedMemory memory;
  std::uint8_t rank;
};
static_assert(sizeof(Layer) <= 64, "docs/memory.md counts on it");

// The state of a kind whose layers are arrays of a fixed size. The kind says what a key does to them.
class LayeredState : public PartitionState {
 public:
  explicit LayeredState(std::span<const LayerState> layers);

  [[nodiscard]] std::uint64_t bytes() const final;
  [[nodiscard]] std::uint64_t borrowed_bytes() const final;
  [[nodiscard]] bool has_page(PageId id) const final { return !page(id).empty(); }
  [[nodiscard]] StoredPage stored_page(PageId id) const final {
    return {pack_page(page(id)), page(id).size()};
  }
  [[nodiscard]] bool restore_page(PageId id, std::span<const std::byte> bytes) override;
  [[nodiscard]] std::uint64_t changed_bytes() const final;
  [[nodiscard]] std::vector<PageId> take_changed_pages() final;
  [[nodiscard]] bool needs_faults(std::size_t keys) const final {
    return !layers_.empty() && layers_.back().memory.needs_faults(keys);
  }
  void fault_in() final { layers_.back().memory.fault_in(); }

  [[nodiscard]] Cut cut(PageId from, std::uint32_t max_pages) const final;
  [[nodiscard]] std::optional<std::uint64_t> bytes_to_load(const Piece& piece) const final;
  void load(const Piece& piece) override;
  [[nodiscard]] std::vector<std::uint64_t> keys_gained(const Piece& piece) const override;
  [[nodiscard]] bool unite(const Piece& piece, Overfill overfill) override;
  void unite_whole(const PieceStore& other, std::span<const std::uint64_t> gained) override;

  void check(std::span<const KeyHash> hashes, std::span<Answer> answers) const final;
  std::size_t add(std::span<const KeyHash> hashes, std::span<Answer> answers, Overfill overfill) final;
  [[nodiscard]] Shortage shortage(const Goal& goal, std::span<const KeyHash> unsettled) const final;
  [[nodiscard]] Growth growth(const Goal& goal, std::uint64_t keys, std::uint64_t most_bytes) const override;
  void grow(const LayerState& layer) final;
  [[nodiscard]] std::vector<LayerState> layers() const final;
  [[nodiscard]] std::uint64_t digest() const final;

  // Empty if there is no such page.
  [[nodiscard]] std::span<const std::byte> page(PageId id) const { return find_page(id); }

  // Gives it the layers of a valid list that agrees with its own in geometry, as far as they are newer than
  // its own or missing, and raises its counts to theirs.
  virtual void catch_up(std::span<const LayerState> layers);

  // Both take a whole page that it has. The first copies from the original, so a repeat changes nothing; the
  // second adds the keys of another filter.
  virtual void load_page(PageId id, std::span<const std::byte> bytes);
  virtual void unite_page(PageId id, std::span<const std::byte> bytes) = 0;

 protected:
  // The new keys that the newest layer takes.
  [[nodiscard]] std::uint64_t room() const;

  // Turns the answer to `yes` for each key that one of the layers holds, and leaves the others.
  virtual void check_layers(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                            std::span<Answer> answers) const = 0;

  // Answers keys in order, until the newest generation is full. Returns how many.
  virtual std::size_t add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                                     Overfill overfill) = 0;

  // Gives `act` all the keys and their slots at once, or a few at a time if a lender must hear of each touch.
  template <class Slot, class Act>
  void in_steps(std::span<const KeyHash> hashes, std::span<Slot> answers, Act act) const {
    const std::size_t width = hash_width();
    const std::size_t keys = hashes.size() / width;
    expect(keys * width == hashes.size() && answers.size() >= keys, "a slot for each whole key");
    if (borrowed_bytes() == 0) return act(hashes, answers.first(keys));
    constexpr std::size_t step_keys = 4;
    for (std::size_t first = 0; first < keys; first += step_keys) {
      const std::size_t count = std::min(step_keys, keys - first);
      for (const Layer& layer : layers_) layer.memory.will_touch(count * layer.state.geometry.blocks_per_key);
      act(hashes.subspan(first * width, count * width), answers.subspan(first, count));
    }
  }

  [[nodiscard]] std::span<Layer> newest_generation();

  // Marks it as changed. The page must exist, and have that size.
  [[nodiscard]] std::span<std::byte> change_page(PageId id, std::size_t bytes);

  std::vector<Layer> layers_;  // oldest first

 private:
  [[nodiscard]] KindId kind_id() const {
    return layers_.empty() ? KindId{} : layers_.front().state.geometry.kind_id;
  }
  [[nodiscard]] std::size_t hash_width() const { return kind_of(kind_id()).hashing().width; }
  [[nodiscard]] std::span<std::byte> find_page(PageId id) const;
  void append(LayerState layer);
  void check_in(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                std::span<Answer> answers) const;
};

}  // namespace bloomery::filter
