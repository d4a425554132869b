#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/filter/core/layer_model.hpp"
#include "common/filter/core/page_format.hpp"
#include "common/filter/core/partition_state.hpp"
#include "common/filter/core/sizing.hpp"

namespace bloomery::filter {

// What a kind may offer beside check and add.
enum class Capability : std::uint16_t {
  grow = 1,
  remove = 2,
  merge = 4,
  rotate = 8,        // it has a window, and `live_generations`
  guava = 16,        // it is read from Guava's file, and written to it
  count = 32,        // it tells how often a key was added
  resize = 64,       // it has one layer, which takes memory as keys come and gives it back as they leave
  split = 128,       // its keys lie in the order of their hashes, so that a partition can divide
  redisbloom = 256,  // it is read from RedisBloom's dump, and written to it
};

constexpr Capability operator|(Capability a, Capability b) {
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): a set of flags
  return static_cast<Capability>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

// What the add of a key that is held does (R3).
enum class RepeatedAdd : std::uint8_t {
  changes_nothing,
  counts,  // it needs room, and a remove of its own
  renews,  // the key stays for another window, which needs room unless the newest generation holds it
};

// Both take only a value that some kind has.
[[nodiscard]] std::string_view name_of(Type type);
[[nodiscard]] std::string_view name_of(Layout layout);

// All that the rest of Bloomery knows of a type and layout. Each lies under kinds/, and has one instance.
class FilterKind {
 public:
  [[nodiscard]] virtual KindId id() const = 0;
  [[nodiscard]] virtual Type type() const = 0;
  [[nodiscard]] virtual Layout layout() const = 0;
  [[nodiscard]] virtual Capability capabilities() const = 0;
  [[nodiscard]] virtual RepeatedAdd repeated_add() const = 0;

  // Whether its pages are plain bits that no write clears, so that one with a few flipped is still of use.
  [[nodiscard]] virtual bool only_sets_bits() const = 0;

  [[nodiscard]] virtual const Hashing& hashing() const = 0;
  [[nodiscard]] virtual const LayerModel& model() const = 0;
  [[nodiscard]] virtual const PageFormat& pages() const { return fixed_pages(); }

  // A partition with these layers, which are valid and of this kind, and no bit set. Throws std::bad_alloc.
  [[nodiscard]] virtual AnyState make_state(std::span<const LayerState> layers) const = 0;

  [[nodiscard]] std::string_view name() const { return name_of(type()); }
  [[nodiscard]] bool can(Capability wanted) const { return (capabilities() | wanted) == capabilities(); }
  [[nodiscard]] std::uint32_t generations() const { return can(Capability::rotate) ? live_generations : 1; }

  // For messages: "a counting filter", and then its layout if the type has several.
  [[nodiscard]] std::string phrase() const;

  [[nodiscard]] std::size_t most_layers() const {  // of one generation
    return can(Capability::grow) && !can(Capability::resize) ? max_layers : 1;
  }

  // Why it does not take these settings, in words that follow "a ... filter".
  [[nodiscard]] std::optional<std::string> objection(const Goal& goal, std::uint64_t seed) const;

 protected:
  ~FilterKind() = default;
};

// The table, in the order of KindId. Goal::kind() and LayerGeometry::kind() look in it.
[[nodiscard]] std::span<const FilterKind* const> all_kinds();

// With no layout, that of the type's default. Null if there is none.
[[nodiscard]] const FilterKind* find_kind(Type type, std::optional<Layout> layout = {});

// For messages, as "a, b or c": all types, or those that have a capability.
[[nodiscard]] std::string type_names(std::optional<Capability> capability = {});

// Likewise the layouts of a type, the default first, or those of them that have a capability.
[[nodiscard]] std::string layout_names(Type type, std::optional<Capability> capability = {});

}  // namespace bloomery::filter
