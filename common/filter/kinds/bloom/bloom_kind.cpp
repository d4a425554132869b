#include <iterator>

#include "common/filter/kinds/bloom/block_loops.hpp"
#include "common/filter/kinds/bloom/block_ops.hpp"
#include "common/filter/kinds/bloom/bloom_state.hpp"
#include "common/filter/kinds/bloom/sift.hpp"
#include "common/filter/kinds/table.hpp"

namespace bloomery::filter {
namespace {

template <class Ops>
[[gnu::flatten]] AddProgress add_bits(const LayerView& view, std::uint64_t room,
                                      std::span<const KeyHash> hashes, std::span<Answer> answers) {
  return for_keys<Ops>(
      view, room, hashes, answers, [&](const LayerView& layer, std::size_t i, AddProgress& progress) {
        const unsigned is_new =
            change_key<Ops>(layer, hashes[i], progress,
                            [](std::byte* block, std::uint64_t pattern) { return Ops::set(block, pattern); });
        progress.taken += is_new;
        return is_new;
      });
}

// A blocked Bloom filter that grows by layers.
class BloomKind final : public BitsKind {
 public:
  using BitsKind::BitsKind;

 private:
  [[nodiscard]] Type type() const override { return Type::bloom; }
  [[nodiscard]] Capability capabilities() const override { return of_layout() | Capability::merge; }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::changes_nothing; }
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override {
    return {std::in_place_type<BloomState>, layers};
  }
};
constexpr BloomKind the_bloom_kind{KindId::bloom, Layout::scattered};
constexpr BloomKind the_ordered_bloom_kind{KindId::ordered_bloom, Layout::ordered};

}  // namespace

constinit const FilterKind& bloom_kind = the_bloom_kind;
constinit const FilterKind& ordered_bloom_kind = the_ordered_bloom_kind;

Candidates::Candidates(std::span<const KeyHash> chunk, std::span<const Answer> answers, Answer wanted) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < chunk.size(); ++i) {
    hashes[kept] = chunk[i];
    positions[kept] = static_cast<std::uint16_t>(i);
    kept += answers[i] == wanted ? 1U : 0U;
  }
  count = kept;
}

void BloomState::check_layers(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                              std::span<Answer> answers) const {
  if (layers.size() == 1) {
    return dispatch<check_keys<PortableOps>, check_keys<Avx2Ops>, check_keys<Avx512Ops>>(
        layers.front().view(), hashes, answers);
  }
  for (std::size_t first = 0; first < hashes.size() && !layers.empty(); first += chunk_keys) {
    const std::size_t count = std::min(chunk_keys, hashes.size() - first);
    dispatch<sift<PortableOps>, sift<Avx2Ops>, sift<Avx512Ops>>(layers, hashes.subspan(first, count),
                                                                answers.subspan(first, count));
  }
}

std::size_t BloomState::add_to(Layer& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                               std::span<Answer> answers) {
  return layer.record(dispatch<add_bits<PortableOps>, add_bits<Avx2Ops>, add_bits<Avx512Ops>>(
      layer.view(), room, hashes, answers));
}

// A key of another span that shares a block with this one makes false positives here too.
Patch BloomState::patch_for(std::span<const KeyHash> hashes, Span span) const {
  Patch patch{.layers = layers_over(layers(), span)};
  std::vector<KeyHash> near;
  std::vector<Answer> held;
  for (std::uint32_t position = 0; position < layers_.size(); ++position) {
    const LayerGeometry& part = patch.layers[position].geometry;
    const Blocks reached = reach(part);
    near.clear();
    std::ranges::copy_if(hashes, std::back_inserter(near),
                         [&](KeyHash hash) { return reached.has(scale(hash, part.blocks)); });
    held.assign(near.size(), Answer::no);
    in_steps(near, std::span{held},
             [&](auto some, auto slots) { check_layers({&layers_[position], 1}, some, slots); });
    for (std::size_t i = 0; i < near.size(); ++i) {
      if (held[i] == Answer::no) continue;
      patch.hashes.push_back(near[i]);
      patch.values.push_back(position);
    }
  }
  return patch;
}

void BloomState::apply(const Patch& patch) {
  load({.layers = patch.layers});
  std::vector<std::vector<KeyHash>> by_layer(patch.layers.size());
  for (std::size_t i = 0; i < patch.hashes.size(); ++i) {
    if (patch.values[i] < by_layer.size()) by_layer[patch.values[i]].push_back(patch.hashes[i]);
  }
  const std::vector<std::uint32_t> numbers = layer_numbers(patch.layers);
  for (std::size_t at = 0; at < by_layer.size(); ++at) {
    const auto layer = std::ranges::find(layers_, numbers[at], &Layer::number);
    if (layer == layers_.end() || layer->state.generation != patch.layers[at].generation) continue;
    const LayerState counted = layer->state;
    const Blocks reached = reach(counted.geometry);
    std::erase_if(by_layer[at],
                  [&](KeyHash hash) { return !reached.has(scale(hash, counted.geometry.blocks)); });
    std::vector<Answer> answers(by_layer[at].size());
    in_steps(by_layer[at], std::span{answers},
             [&](auto some, auto slots) { add_to(*layer, UINT64_MAX, some, slots); });
    layer->state = counted;  // the patch's count has these keys already
  }
}

void BloomState::prefetch(std::span<const KeyHash> hashes) const {
  // More loads than a kernel keeps under way would only wait for each other.
  std::size_t started = 0;
  for (auto layer = layers_.rbegin(); layer != layers_.rend() && started < prefetch_distance; ++layer) {
    prefetch_first<PortableOps>(layer->view(), hashes);
    started += hashes.size();
  }
}

std::size_t BloomState::add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                                       Overfill overfill) {
  const std::span<Layer> layers = newest_generation();
  std::size_t done = 0;
  for (Layer& layer : layers) {
    while (done < hashes.size()) {
      const std::uint64_t room = layer.state.geometry.room(layer.state.count, overfill);
      if (room == 0) break;
      done += layers.size() == 1 ? add_to(layer, room, hashes.subspan(done), answers.subspan(done))
                                 : add_unless_held(layer, room, hashes.subspan(done), answers.subspan(done));
    }
  }
  return done;
}

std::size_t BloomState::add_unless_held(Layer& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                                        std::span<Answer> answers) {
  hashes = hashes.first(std::min(hashes.size(), chunk_keys));
  std::array<Answer, chunk_keys> scratch{};
  const std::span<const Layer> layers = newest_generation();
  check_layers(layers.subspan(layer.rank + 1U), hashes, scratch);
  check_layers(layers.first(layer.rank), hashes, scratch);

  const Candidates candidates{hashes, scratch, Answer::no};
  std::fill_n(answers.begin(), hashes.size(), Answer::no);
  const std::size_t answered = add_to(layer, room, candidates.kept(), scratch);
  for (std::size_t i = 0; i < answered; ++i) answers[candidates.positions[i]] = scratch[i];
  return answered == candidates.count ? hashes.size() : candidates.positions[answered];
}

}  // namespace bloomery::filter
