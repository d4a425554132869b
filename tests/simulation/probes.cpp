#include "tests/simulation/probes.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::sim {
namespace {

constexpr const char* probed_name = "probed";
const Settings probed_settings{.goal = {.capacity = 200'000,
                                        .error_rate = 0.1,
                                        .partitions = 1,
                                        .kind_id = filter::KindId::ordered_bloom},
                               .seed = 7};

// Their hashes crowd round the places where a partition is cut, so that a few fill the blocks there.
class CrowdedKeys {
 public:
  CrowdedKeys() {
    constexpr filter::KeyHash between_cuts = filter::KeyHash{1} << 61;
    constexpr filter::KeyHash width = between_cuts / 64;
    for (std::uint64_t number = 0; texts_.size() < added_keys + absent_keys; ++number) {
      const std::string text = std::to_string(number);
      const std::string_view view = text;
      std::uint32_t origin = 0;
      filter::KeyHash hash = 0;
      probed_settings.goal.kind().hashing().hash_keys({&view, 1}, probed_settings.seed.value_or(0), 1,
                                                      {&origin, 1}, {&hash, 1});
      if ((hash + width / 2) % between_cuts >= width) continue;
      texts_.push_back(text);
      hashes_.push_back(hash);
    }
    views_.assign(texts_.begin(), texts_.end());
  }

  [[nodiscard]] KeyViews added() const { return KeyViews{views_}.first(added_keys); }
  [[nodiscard]] KeyViews absent() const { return KeyViews{views_}.last(absent_keys); }

  [[nodiscard]] std::vector<filter::Answer> answers_if_whole(const filter::LayerGeometry& layer) const {
    filter::AnyState whole = filter::AnyState::start(layer);
    std::vector<filter::Answer> answers(added_keys);
    whole->add(std::span{hashes_}.first(added_keys), answers);
    answers.resize(absent_keys);
    whole->check(std::span{hashes_}.last(absent_keys), answers);
    return answers;
  }

 private:
  static constexpr std::size_t added_keys = 3000;
  static constexpr std::size_t absent_keys = 300;

  std::vector<std::string> texts_;
  std::vector<std::string_view> views_;
  std::vector<filter::KeyHash> hashes_;
};

const CrowdedKeys& crowded_keys() {
  static const CrowdedKeys keys;
  return keys;
}

}  // namespace

void Probes::run_for(Duration span) {
  end_ = world_.now() + span;
  world_.after(world_.random.between(0ms, span / 2), [this] { act(); });
}

void Probes::act() {
  if (world_.now() >= end_) return;
  world_.after(world_.random.between(0ms, world_.random.percent(70) ? 5ms : 500ms), [this] { act(); });
  if (std::exchange(asking_, true)) return;
  cluster_.router(world_.random.below(2)).ask([this](Router& router) {
    if (expected_.empty()) return create(router);
    filled_ ? probe(router, false) : fill(router);
  });
}

void Probes::create(Router& router) {
  const auto done = [this](const Result<Creation>& created) {
    asking_ = false;
    if (!created) return;
    expected_ = crowded_keys().answers_if_whole(created->description.descriptor.first_layer);
    require(std::ranges::count(expected_, filter::Answer::yes) > 0, "no probe is a false positive");
  };
  router.catalog().create(probed_name, probed_settings, test::writer(router), done);
}

void Probes::fill(Router& router) {
  const auto done = [this](const KeyResult& result) {
    asking_ = false;
    filled_ = !result.error;
  };
  test::write_keys<request::Add>(router, probed_name, crowded_keys().added(), {}, done);
}

void Probes::probe(Router& router, bool at_rest) {
  const auto done = [this, at_rest](const Result<std::vector<filter::Answer>>& answers) {
    asking_ = false;
    if (!answers && at_rest) cluster_.on_failed_at_rest(answers.error());
    if (!answers) return;
    require(*answers == expected_, "a split changed the answer for a key that nobody added");
    if (at_rest) world_.count("split: absent keys compared");
  };
  test::check_keys(router, probed_name, crowded_keys().absent(), done);
}

void Probes::verify() {
  if (!filled_) return;
  asking_ = true;
  cluster_.router(0).ask([this](Router& router) { probe(router, true); });
  require(world_.run_until([this] { return idle(); }, 60s), "a request was never answered");
}

}  // namespace bloomery::sim
