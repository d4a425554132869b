#include <algorithm>
#include <bit>
#include <cmath>

#include "common/filter/core/layered_state.hpp"
#include "common/filter/kinds/bloom/block_loops.hpp"
#include "common/filter/kinds/bloom/blocked_model.hpp"
#include "common/filter/kinds/counters/counter_block.hpp"
#include "common/filter/kinds/table.hpp"

namespace bloomery::filter::counters {
namespace {

// `keys.taken` counts the keys that changed a counter.
struct Progress {
  AddProgress keys;
  Totals change;
};

[[gnu::flatten]] Progress add_keys(const LayerView& view, std::uint64_t room, std::span<const KeyHash> hashes,
                                   std::span<Answer> answers) {
  Change rise;
  const AddProgress keys = for_keys<Counters>(
      view, room, hashes, answers, [&](const LayerView& layer, std::size_t i, AddProgress& progress) {
        unsigned is_new = 0;
        progress.taken +=
            change_key<Counters>(layer, hashes[i], progress, [&](std::byte* block, std::uint64_t pattern) {
              Counters counters{block, pattern};
              is_new |= unsigned{counters.any_zero()};
              return counters.increment(rise);
            });
        return is_new;
      });
  return {keys, rise.total()};
}

[[gnu::flatten]] Progress remove_keys(const LayerView& view, std::span<const KeyHash> hashes,
                                      std::span<Answer> answers) {
  Change fall;
  const auto decrement = [&fall](std::byte* block, std::uint64_t pattern) {
    return Counters{block, pattern}.decrement(fall);
  };
  const AddProgress keys = for_keys<Counters>(
      view, std::nullopt, hashes, answers, [&](const LayerView& layer, std::size_t i, AddProgress& progress) {
        const unsigned held = holds_key<Counters>(layer, hashes[i]);
        if (held != 0) progress.taken += change_key<Counters>(layer, hashes[i], progress, decrement);
        return held;
      });
  return {keys, fall.total()};
}

[[gnu::flatten]] void count_keys(const LayerView& view, std::span<const KeyHash> hashes,
                                 std::span<std::uint32_t> counts) {
  for_keys<Counters>(view, std::nullopt, hashes, counts,
                     [&](const LayerView& layer, std::size_t i, AddProgress& /*progress*/) {
                       std::uint32_t least = top;
                       for_probes(layer, hashes[i], [&](Probe at) {
                         least = std::min(least, Counters{block_at<Counters>(layer, at), at.pattern}.least());
                       });
                       return least;
                     });
}

Totals totals_of(std::span<const std::byte> blocks) { return dispatch<total_counters>(blocks); }

std::uint64_t counters_in(const LayerGeometry& layer) {
  return layer.blocks * block_words * counters_per_word;
}

// How many distinct keys would leave as few counters at zero as these may, once all adds are of distinct
// keys. With none stuck that is the adds less the removes. A stuck counter is worth one that a key has set,
// and leaves the others to fewer counters: with a share s stuck, the mean load is -ln(1 - s), which is at
// most s (2 - s) / (2 - 2s), plus the mean of the others.
std::uint64_t load_of(const LayerGeometry& layer, const Totals& totals) {
  const __uint128_t all = counters_in(layer);
  if (totals.stuck == all) return UINT64_MAX;
  const __uint128_t load =
      2 * all * (totals.sum - top * totals.stuck) + totals.stuck * (2 * all - totals.stuck);
  const __uint128_t one_key = 2 * (all - totals.stuck) * layer.hashes();
  return static_cast<std::uint64_t>(std::min<__uint128_t>((load + one_key / 2) / one_key, UINT64_MAX));
}

// Every add increments, so no key goes uncounted.
class BlockedCounters final : public BlockedModel {
 public:
  constexpr BlockedCounters() : BlockedModel{counter_block_bytes, counters_per_word} {}

  [[nodiscard]] bool keeps_summary() const override { return true; }
  [[nodiscard]] std::uint64_t settings_gained(std::span<const std::byte> /*held*/,
                                              std::span<const std::byte> given) const override {
    return totals_of(given).sum << fraction_bits;
  }
  [[nodiscard]] double keys_met(std::uint64_t count, double /*rate*/) const override {
    return static_cast<double>(count);
  }
};
constexpr BlockedCounters blocked_counters;

// Each write sets the layer's count to its load, so stuck counters count against the capacity. With
// Overfill::allowed, the count is as version 1 has it: the adds less the removes that changed a counter. So
// that is what a stored count may be, and only the totals, which follow from the pages, are trusted.
class CountersState : public LayeredState {
 public:
  using LayeredState::LayeredState;

  void counts(std::span<const KeyHash> hashes, std::span<std::uint32_t> counts) const final {
    in_steps(hashes, counts,
             [this](auto some, auto slots) { dispatch<count_keys>(layer().view(), some, slots); });
  }

  void remove(std::span<const KeyHash> hashes, std::span<Answer> answers, Overfill overfill) final {
    in_steps(hashes, answers, [this](auto some, auto slots) {
      const Progress progress = dispatch<remove_keys>(layer().view(), some, slots);
      layer().state.count -= std::min(layer().state.count, progress.keys.taken);
      layer().memory.note_marked(progress.keys.newly_changed_pages);
      set_totals(totals() - progress.change);
    });
    if (overfill == Overfill::refused) recount();
  }

  void prefetch(std::span<const KeyHash> hashes) const final {
    prefetch_first<Counters>(layer().view(), hashes);
  }

  [[nodiscard]] double estimated_error_rate() const final {
    if (layers_.empty()) return 0;
    const auto all = static_cast<double>(counters_in(geometry()));
    const double zeros = std::max(1.0, all - static_cast<double>(totals().nonzero));
    const double distinct_keys = all * std::log(all / zeros) / geometry().hashes();
    return filter::estimated_error_rate(geometry(), static_cast<std::uint64_t>(std::llround(distinct_keys)));
  }

  // It does not read what the page held: a huge page that is first read may be split by the write.
  [[nodiscard]] bool restore_page(PageId id, std::span<const std::byte> bytes) final {
    if (!LayeredState::restore_page(id, bytes)) return false;
    set_totals(totals() + totals_of(bytes));
    return true;
  }

  void load_page(PageId id, std::span<const std::byte> bytes) final {
    const Totals others = totals() - totals_of(page(id));
    LayeredState::load_page(id, bytes);
    set_totals(others + totals_of(page(id)));
  }

  void unite_page(PageId id, std::span<const std::byte> bytes) final {
    set_totals(totals() + add_page(change_page(id, bytes.size()), bytes));
  }

  // The load of a union can be a little more than the sum of the two, which is what a merge was allowed by.
  [[nodiscard]] bool unite(const Piece& piece, Overfill overfill) final {
    if (overfill == Overfill::allowed) return LayeredState::unite(piece, overfill);
    expect(bytes_to_load(piece).has_value(), "a piece with the partition's geometry");
    Totals united = totals();
    std::vector<std::byte> copy;
    for (const Page& given : piece.pages) {
      copy.assign(page(given.id).begin(), page(given.id).end());
      united = united + add_page(copy, given.view());
    }
    if (load_of(geometry(), united) > geometry().capacity + geometry().capacity / 128) return false;
    for (const Page& given : piece.pages) unite_page(given.id, given.view());
    recount();
    return true;
  }

  [[nodiscard]] bool has_room_for(const PartitionState& other,
                                  std::span<const std::uint64_t> /*gained*/) const final {
    const auto& source = dynamic_cast<const CountersState&>(other);
    return load() <= geometry().capacity && source.load() <= geometry().capacity - load();
  }

  void unite_whole(const PieceStore& other, std::span<const std::uint64_t> /*gained*/) final {
    other.for_each_piece([this](const Piece& piece) {
      for (const Page& given : piece.pages) unite_page(given.id, given.view());
    });
    recount();
  }

 private:
  [[nodiscard]] Layer& layer() { return layers_.front(); }
  [[nodiscard]] const Layer& layer() const { return layers_.front(); }
  [[nodiscard]] const LayerGeometry& geometry() const { return layer().state.geometry; }

  [[nodiscard]] Totals totals() const { return std::bit_cast<Totals>(layer().memory.summary()); }
  void set_totals(const Totals& now) { layer().memory.summary() = std::bit_cast<PagedMemory::Summary>(now); }
  [[nodiscard]] std::uint64_t load() const { return load_of(geometry(), totals()); }
  void recount() { layer().state.count = std::min(load(), geometry().capacity); }

  // Returns how the totals have risen.
  static Totals add_page(std::span<std::byte> into, std::span<const std::byte> from) {
    const Totals before = totals_of(into);
    add_counters(into, from);
    return totals_of(into) - before;
  }

  void check_layers(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                    std::span<Answer> answers) const final {
    dispatch<check_keys<Counters>>(layers.front().view(), hashes, answers);
  }

  std::size_t add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                             Overfill overfill) final {
    if (overfill == Overfill::allowed) return add_up_to(room(), hashes, answers);
    std::size_t answered = 0;
    for (recount(); answered < hashes.size() && room() > 0; recount()) {
      // A key can add more than 1 to the load, so only this many are sure to find room.
      const std::uint64_t all = counters_in(geometry());
      const auto sure = static_cast<std::uint64_t>(__uint128_t{room()} * (all - totals().stuck) / all);
      answered +=
          add_up_to(std::max<std::uint64_t>(sure, 1), hashes.subspan(answered), answers.subspan(answered));
    }
    return answered;
  }

  std::size_t add_up_to(std::uint64_t keys, std::span<const KeyHash> hashes, std::span<Answer> answers) {
    const Progress progress = dispatch<add_keys>(layer().view(), keys, hashes, answers);
    set_totals(totals() + progress.change);
    return layer().record(progress.keys);
  }
};

// It cannot grow: in layers of counters, a remove could not tell a key's own layer from a false positive in
// another.
class CountersKind final : public FilterKind {
  [[nodiscard]] KindId id() const override { return KindId::counters; }
  [[nodiscard]] Type type() const override { return Type::counting; }
  [[nodiscard]] Layout layout() const override { return Layout::counters; }
  [[nodiscard]] Capability capabilities() const override {
    return Capability::remove | Capability::merge | Capability::count;
  }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::counts; }
  [[nodiscard]] bool only_sets_bits() const override { return false; }
  [[nodiscard]] const Hashing& hashing() const override { return xxh3_hashing; }
  [[nodiscard]] const LayerModel& model() const override { return blocked_counters; }
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override {
    return {std::in_place_type<CountersState>, layers};
  }
};
constexpr CountersKind the_kind;

}  // namespace
}  // namespace bloomery::filter::counters

constinit const bloomery::filter::FilterKind& bloomery::filter::counters_kind = counters::the_kind;
