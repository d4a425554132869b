#include "common/filter/kinds/hash_table/table_model.hpp"

#include "common/filter/kinds/hash_table/hash_table.hpp"

namespace bloomery::filter::table {
namespace {

constexpr std::uint64_t fixed_blocks = HashTable::least_bytes / block_bytes;
constexpr std::uint64_t block_bits = block_bytes * CHAR_BIT;
static_assert(least_blocks * block_bytes >= HashTable::least_bytes + HashTable::leaf_bytes);

// They keep a frame's number within 32 bits.
constexpr std::uint64_t most_table_entries = std::uint64_t{1} << 35;
constexpr std::uint64_t most_table_blocks = std::uint64_t{1} << 34;

constexpr std::uint64_t most_doubled_blocks = 2048;

bool has_fingerprints(const LayerGeometry& layer) { return layer.kind().layout() == Layout::fingerprints; }

// Among fingerprints, nearly every leaf has two keys that share one, and so a bit for each count.
std::uint32_t usual_count_bits(const LayerGeometry& layer) { return has_fingerprints(layer) ? 1 : 0; }

// How many different keys may come to its partition.
std::uint64_t key_space(const LayerGeometry& layer) {
  const auto [first, last] = key_bounds(layer);
  return std::min(last - first, UINT64_MAX - 1) + 1;
}

class TableModel : public LayerModel {
 protected:
  ~TableModel() = default;

 private:
  [[nodiscard]] std::uint64_t bytes(const LayerGeometry& layer) const final {
    return layer.blocks * block_bytes;
  }
  [[nodiscard]] std::uint32_t hashes(const LayerGeometry& /*layer*/) const final { return 0; }
  [[nodiscard]] std::uint64_t limit(const LayerGeometry& layer) const final { return layer.capacity; }
  [[nodiscard]] bool plausible(const LayerGeometry& layer) const final {
    return layer.blocks == least_blocks;
  }

  [[nodiscard]] bool valid(const LayerGeometry& layer) const final {
    return layer.blocks >= least_blocks && layer.blocks <= most_table_blocks &&
           layer.capacity <= most_table_entries && layer.capacity <= UINT64_MAX / layer.blocks_per_key;
  }

  [[nodiscard]] std::uint64_t bytes_with(const LayerGeometry& layer, std::uint64_t keys) const final {
    return Allowance::blocks_for(layer, keys, 0) * block_bytes;
  }

  // The caller adds the chance of equal hashes.
  [[nodiscard]] double error_rate(const LayerGeometry& layer, std::uint64_t count,
                                  double /*guess*/) const final {
    return static_cast<double>(count) * (1 / static_cast<double>(key_space(layer)) - hash_collision_rate);
  }
};

class HashesModel final : public TableModel {
  [[nodiscard]] std::optional<LayerGeometry> size(const Demand& demand) const override {
    const std::uint64_t most = std::min(most_keys(demand.rate) / demand.partitions, most_table_entries);
    if (demand.capacity > most) return std::nullopt;
    return LayerGeometry{least_blocks, demand.grow ? most : demand.capacity, demand.partitions};
  }
};

class FingerprintsModel final : public TableModel {
  [[nodiscard]] std::optional<LayerGeometry> size(const Demand& demand) const override {
    const auto spread = static_cast<std::uint32_t>(std::ceil(std::pow(demand.rate, -headroom_exponent)));
    if (demand.capacity > std::min(most_keys(demand.rate), most_table_entries)) return std::nullopt;
    return LayerGeometry{least_blocks, demand.capacity, spread};
  }
};

constexpr HashesModel the_hashes_model;
constexpr FingerprintsModel the_fingerprints_model;

}  // namespace

constinit const LayerModel& hashes_model = the_hashes_model;
constinit const LayerModel& fingerprints_model = the_fingerprints_model;

Key largest_key(const LayerGeometry& layer) {
  return has_fingerprints(layer) ? layer.capacity * layer.blocks_per_key - 1
                                 : UINT64_MAX / layer.blocks_per_key;
}

std::pair<Key, Key> key_bounds(const LayerGeometry& layer) {
  return {key_for(layer.span().first(), largest_key(layer)),
          key_for(layer.span().last(), largest_key(layer))};
}

Allowance::Allowance(const LayerGeometry& layer)
    : units_((layer.blocks - fixed_blocks) * block_bits * units_per_bit),
      entry_units_(entry_units(layer, 1)),
      free_count_bits_(usual_count_bits(layer)) {
  // The cost of an entry and their number depend on each other. A few rounds settle both.
  for (int round = 0; round < 4; ++round) entry_units_ = entry_units(layer, units_ / entry_units_);
  leaf_entries_ = static_cast<std::uint32_t>(HashTable::leaf_bytes * CHAR_BIT * units_per_bit / entry_units_);
}

std::uint64_t Allowance::entry_units(const LayerGeometry& layer, std::uint64_t entries) {
  const std::uint64_t gap =
      std::max<std::uint64_t>(key_space(layer) / std::max<std::uint64_t>(entries, 1), 1);
  const unsigned remainder_bits = width_of(gap / 2);
  const std::uint64_t slot_bits = remainder_bits + usual_count_bits(layer);
  const auto quotient_units = static_cast<std::uint64_t>(__uint128_t{gap} * units_per_bit >> remainder_bits);
  // A page's last leaf is half empty.
  const std::uint64_t usable_bits = (Frame::bits - spare_bits(slot_bits)) * 99 / 100;
  return ((slot_bits + 1) * units_per_bit + quotient_units) * HashTable::leaf_bytes * CHAR_BIT / usable_bits;
}

std::uint64_t Allowance::blocks_for(LayerGeometry layer, std::uint64_t entries, std::uint64_t count_bits) {
  const std::uint64_t units = entries * entry_units(layer, entries) + count_bits * units_per_count_bit;
  layer.blocks = std::max(least_blocks, fixed_blocks + units / units_per_bit / block_bits);
  while (!Allowance{layer}.covers(entries, count_bits)) layer.blocks += 1 + layer.blocks / 1024;
  return layer.blocks;
}

std::uint64_t Allowance::ample(std::uint64_t blocks) {
  const std::uint64_t own = blocks - fixed_blocks;
  return blocks + std::max(own / 8, std::min(own, most_doubled_blocks));
}

std::optional<std::uint64_t> Allowance::fewer_blocks(std::uint64_t entries, std::uint64_t count_bits) const {
  const std::uint64_t kept = ample(fixed_blocks + cost(entries, count_bits) / units_per_bit / block_bits + 1);
  if (fixed_blocks + units_ / units_per_bit / block_bits <= std::max(ample(kept), least_blocks))
    return std::nullopt;
  return std::max(kept, least_blocks);
}

}  // namespace bloomery::filter::table
