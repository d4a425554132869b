#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cli/client/caller.hpp"
#include "common/filter/core/hash.hpp"

namespace bloomery {

// Hashes keys in place of the router, whenever their filter takes hashed batches.
class KeyHasher {
 public:
  struct Batch {
    std::string filter_id;
    std::string hashes;
  };

  explicit KeyHasher(std::string name) : name_(std::move(name)) {}

  // Until this, it hashes nothing. `caller` is pinned and idle, here and below.
  void describe(Caller& caller);

  // Empty if they must go as they are. While it is paused, it describes the filter now and then.
  [[nodiscard]] std::optional<Batch> hash(std::span<const std::string_view> keys, Caller& caller);

  // A batch was refused, so what is known of the filter is out of date.
  void pause();

 private:
  std::string name_;
  std::optional<Instant> describe_at_;  // while it is paused
  std::string id_;
  std::uint64_t seed_ = 0;
  std::size_t hash_bytes_ = 0;
  const filter::Hashing* hashing_ = nullptr;
};

}  // namespace bloomery
