#pragma once

#include <memory>

#include "common/filter/kinds/hash_table/hash_table.hpp"
#include "common/filter/kinds/hash_table/table_model.hpp"

namespace bloomery::filter::table {

// A partition that is a table of its keys' hashes or fingerprints (R22). It takes a key only while its
// Allowance covers it, so its memory is set aside by log entries as that of layers is.
class TableState : public PartitionState {
 public:
  explicit TableState(std::span<const LayerState> layers);

  [[nodiscard]] std::uint64_t bytes() const final;
  [[nodiscard]] std::uint64_t borrowed_bytes() const final { return parts_->table.borrowed_bytes(); }
  [[nodiscard]] bool has_page(PageId id) const final { return page(id) != nullptr; }
  [[nodiscard]] StoredPage stored_page(PageId id) const final;
  [[nodiscard]] bool restore_page(PageId id, std::span<const std::byte> bytes) final;
  [[nodiscard]] std::uint64_t changed_bytes() const final { return parts_->table.changed_bytes(); }
  [[nodiscard]] std::vector<PageId> take_changed_pages() final;

  // Its frames come into use in order, so a batch meets few fresh ones.
  [[nodiscard]] bool needs_faults(std::size_t /*keys*/) const final { return false; }
  void fault_in() final {}

  [[nodiscard]] Cut cut(PageId from, std::uint32_t max_pages) const final;
  [[nodiscard]] std::optional<std::uint64_t> bytes_to_load(const Piece& piece) const final;
  void load(const Piece& piece) final;
  [[nodiscard]] Patch patch_for(std::span<const KeyHash> hashes, Span span) const final;
  void apply(const Patch& patch) final;
  [[nodiscard]] std::vector<std::uint64_t> keys_gained(const Piece& piece) const final;
  [[nodiscard]] bool unite(const Piece& piece, Overfill overfill) final;
  void unite_whole(const PieceStore& other, std::span<const std::uint64_t> gained) final;

  void check(std::span<const KeyHash> hashes, std::span<Answer> answers) const final;
  std::size_t add(std::span<const KeyHash> hashes, std::span<Answer> answers, Overfill overfill) final;
  void counts(std::span<const KeyHash> hashes, std::span<std::uint32_t> counts) const final;
  void remove(std::span<const KeyHash> hashes, std::span<Answer> answers, Overfill overfill) final;
  void prefetch(std::span<const KeyHash> /*hashes*/) const final {}  // each load needs the one before

  [[nodiscard]] Shortage shortage(const Goal& goal, std::span<const KeyHash> unsettled) const final;
  [[nodiscard]] Growth growth(const Goal& goal, std::uint64_t keys, std::uint64_t most_bytes) const final;
  void grow(const LayerState& layer) final;

  [[nodiscard]] std::vector<LayerState> layers() const final {
    return {{parts_->geometry, totals().entries}};
  }
  [[nodiscard]] std::uint64_t digest() const final { return digest_of(totals()); }
  [[nodiscard]] std::uint64_t recomputed_digest() const final { return digest_of(parts_->table.recount()); }
  [[nodiscard]] std::uint64_t count() const final { return totals().count; }

 private:
  struct Parts {
    LayerGeometry geometry;
    Allowance allowance;
    Key largest;
    std::uint64_t limit;
    bool counts;
    HashTable table;
  };

  [[nodiscard]] const HashTable::Totals& totals() const { return parts_->table.totals(); }
  [[nodiscard]] std::uint64_t digest_of(const HashTable::Totals& sums) const;
  [[nodiscard]] std::uint64_t count_bits() const {
    return parts_->allowance.count_bits(totals().entries, totals().widths);
  }
  [[nodiscard]] const TablePage* page(PageId id) const;
  [[nodiscard]] Key key_for(KeyHash hash) const { return table::key_for(hash, parts_->largest); }

  // Runs `act(first, keys)` on the keys of the hashes, a batch of the table's at a time.
  void in_batches(std::span<const KeyHash> hashes, auto act) const;
  void update(std::span<const KeyHash> hashes, auto decide);  // as the table's

  // What keeps a key that has this count from being counted once more.
  [[nodiscard]] Shortage shortage_at(std::uint32_t count) const;

  void merge(Run run, HashTable::Combine combine);
  [[nodiscard]] HashTable::Combine union_count() const;
  [[gnu::noinline]] void set_allowance(std::uint64_t blocks);
  void set_blocks(std::uint64_t blocks);  // that, and the memory for it

  std::unique_ptr<Parts> parts_;
};

}  // namespace bloomery::filter::table
