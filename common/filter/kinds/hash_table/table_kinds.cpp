#include "common/filter/kinds/hash_table/run_format.hpp"
#include "common/filter/kinds/hash_table/table_state.hpp"
#include "common/filter/kinds/table.hpp"

namespace bloomery::filter {
namespace {

class TableKind final : public FilterKind {
 public:
  constexpr TableKind(KindId id, Type type, Layout layout) : id_(id), type_(type), layout_(layout) {}

 private:
  [[nodiscard]] bool whole_hashes() const { return layout_ == Layout::hashes; }
  [[nodiscard]] bool counts() const { return type_ == Type::counting; }

  [[nodiscard]] KindId id() const override { return id_; }
  [[nodiscard]] Type type() const override { return type_; }
  [[nodiscard]] Layout layout() const override { return layout_; }

  // More keys would need longer fingerprints, and the keys are gone.
  [[nodiscard]] Capability capabilities() const override {
    return Capability::remove | Capability::merge | Capability::resize | Capability::split |
           (whole_hashes() ? Capability::grow : Capability{}) | (counts() ? Capability::count : Capability{});
  }
  [[nodiscard]] RepeatedAdd repeated_add() const override {
    return counts() ? RepeatedAdd::counts : RepeatedAdd::changes_nothing;
  }
  [[nodiscard]] bool only_sets_bits() const override { return false; }
  [[nodiscard]] const Hashing& hashing() const override {
    return whole_hashes() ? ordered_hashing : xxh3_hashing;
  }
  [[nodiscard]] const LayerModel& model() const override {
    return whole_hashes() ? table::hashes_model : table::fingerprints_model;
  }
  [[nodiscard]] const PageFormat& pages() const override { return table::run_pages(); }
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override {
    return {std::in_place_type<table::TableState>, layers};
  }

  KindId id_;
  Type type_;
  Layout layout_;
};

constexpr TableKind the_set_kind{KindId::set, Type::set, Layout::hashes};
constexpr TableKind the_counted_hashes_kind{KindId::counted_hashes, Type::counting, Layout::hashes};
constexpr TableKind the_fingerprints_kind{KindId::fingerprints, Type::counting, Layout::fingerprints};

}  // namespace

constinit const FilterKind& set_kind = the_set_kind;
constinit const FilterKind& counted_hashes_kind = the_counted_hashes_kind;
constinit const FilterKind& fingerprints_kind = the_fingerprints_kind;

}  // namespace bloomery::filter
