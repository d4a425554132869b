#include "common/filter/kinds/redisbloom/murmur2.hpp"
#include "common/filter/kinds/redisbloom/redisbloom_model.hpp"
#include "common/filter/kinds/redisbloom/redisbloom_state.hpp"
#include "common/filter/kinds/table.hpp"

namespace bloomery::filter {
namespace {

// RedisBloom makes only the first of these today, but a filter keeps its kind through upgrades.
class RedisBloomKind final : public FilterKind {
 public:
  constexpr RedisBloomKind(KindId id, const Hashing& hashing, bool rounded)
      : id_{id}, hashing_{hashing}, rounded_{rounded} {}

 private:
  [[nodiscard]] KindId id() const override { return id_; }
  [[nodiscard]] Type type() const override { return Type::bloom; }
  [[nodiscard]] Layout layout() const override { return Layout::redisbloom; }
  [[nodiscard]] Capability capabilities() const override {
    return Capability::grow | Capability::merge | Capability::redisbloom;
  }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::changes_nothing; }
  [[nodiscard]] bool only_sets_bits() const override { return true; }
  [[nodiscard]] const Hashing& hashing() const override { return hashing_; }
  [[nodiscard]] const LayerModel& model() const override {
    return rounded_ ? redisbloom::rounded_model : redisbloom::plain_model;
  }
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override {
    return {std::in_place_type<redisbloom::State>, layers};
  }

  KindId id_;
  const Hashing& hashing_;
  bool rounded_;
};
constexpr RedisBloomKind plain_64{KindId::redisbloom, redisbloom::hashing_64, false};
constexpr RedisBloomKind rounded_64{KindId::redisbloom_rounded, redisbloom::hashing_64, true};
constexpr RedisBloomKind plain_32{KindId::redisbloom_32, redisbloom::hashing_32, false};
constexpr RedisBloomKind rounded_32{KindId::redisbloom_32_rounded, redisbloom::hashing_32, true};

}  // namespace

constinit const FilterKind& redisbloom_kind = plain_64;
constinit const FilterKind& redisbloom_rounded_kind = rounded_64;
constinit const FilterKind& redisbloom_32_kind = plain_32;
constinit const FilterKind& redisbloom_32_rounded_kind = rounded_32;

}  // namespace bloomery::filter
