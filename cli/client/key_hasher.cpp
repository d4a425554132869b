#include "cli/client/key_hasher.hpp"

#include "cli/client/outcome.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/hashed_keys.hpp"

namespace bloomery {

std::optional<KeyHasher::Batch> KeyHasher::hash(std::span<const std::string_view> keys, Caller& caller) {
  if (describe_at_ && boot_clock().now() >= *describe_at_) describe(caller);
  if (hashing_ == nullptr) return std::nullopt;
  return Batch{id_, filter::hash_for_wire(*hashing_, keys, seed_, hash_bytes_)};
}

void KeyHasher::pause() {
  hashing_ = nullptr;
  describe_at_ = boot_clock().now() + 1s;
}

void KeyHasher::describe(Caller& caller) {
  const Json filter = Json::parse(caller.get(filter_path(name_)).value_or(""), nullptr, false);
  // The successor of a rebuild mostly has another seed.
  if (!filter.is_object() || !filter.value("rebuild", Json{}).is_null()) return pause();
  describe_at_.reset();
  // A router of the first release gives no hash_bytes, and a later one may have kinds that are unknown here.
  for (const filter::FilterKind* kind : filter::all_kinds()) {
    if (filter.value("type", "") != kind->name() || filter.value("layout", "") != name_of(kind->layout()) ||
        filter.value("hash_bytes", std::size_t{0}) !=
            filter::wire_hash_bytes(kind->hashing(), filter.at("partitions")))
      continue;
    id_ = filter.at("id");
    seed_ = filter.at("seed");
    hash_bytes_ = filter.at("hash_bytes");
    hashing_ = &kind->hashing();
  }
}

}  // namespace bloomery
