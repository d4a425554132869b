#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/filter/core/hash.hpp"
#include "common/protocol/descriptor.hpp"

namespace bloomery {

using KeyViews = std::span<const std::string_view>;

// A view of a request's keys: as they are, or as its client has hashed them for one filter.
class RequestKeys {
 public:
  // What a selection's view refers to.
  struct Storage {
    std::vector<std::string_view> views;
    std::string wire;
  };

  RequestKeys() = default;
  template <class Range>
    requires std::convertible_to<const Range&, KeyViews>
  RequestKeys(const Range& keys) : views_(keys) {}  // NOLINT(*-explicit-*): the usual form

  // They cannot be counted, selected or hashed until they are bound.
  [[nodiscard]] static RequestKeys hashed(std::string_view wire);

  [[nodiscard]] bool are_hashed() const { return are_hashed_; }
  [[nodiscard]] bool empty() const { return views_.empty() && wire_.empty(); }
  [[nodiscard]] std::size_t size() const { return are_hashed_ ? hashed_keys_ : views_.size(); }

  // No less than size(), and the same before and after they are bound.
  [[nodiscard]] std::size_t most() const { return views_.size() + wire_.size() / sizeof(filter::KeyHash); }

  // Hashes are taken to be for the first filter that they are bound to. Any later one must hash as that does,
  // and need no more of each hash, or the error is `rebuilding`.
  [[nodiscard]] std::optional<Error> bind_to(const Descriptor& filter) {
    return are_hashed_ ? bind_hashes_to(filter) : std::nullopt;
  }

  [[nodiscard]] RequestKeys select(std::span<const std::uint32_t> positions, Storage& storage) const;

  // As filter::Hashing::hash_keys, for a filter that they are bound to.
  void hash(const Descriptor& filter, std::span<std::uint32_t> partition_of_key,
            std::span<filter::KeyHash> hashes) const;

 private:
  [[nodiscard]] bool fit(const Descriptor& filter) const;
  [[nodiscard]] std::optional<Error> bind_hashes_to(const Descriptor& filter);

  KeyViews views_;
  std::string_view wire_;
  bool are_hashed_ = false;
  std::uint32_t hashed_keys_ = 0;
  std::size_t hash_bytes_ = 0;                // until they are bound
  const filter::Hashing* foreign_ = nullptr;  // null for XXH3, which all other kinds share
  std::uint64_t seed_ = 0;
};

}  // namespace bloomery
