#include "router/service/keys/request_keys.hpp"

#include "common/base/invariant.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/hashed_keys.hpp"

namespace bloomery {

RequestKeys RequestKeys::hashed(std::string_view wire) {
  RequestKeys keys;
  keys.wire_ = wire;
  keys.are_hashed_ = true;
  return keys;
}

bool RequestKeys::fit(const Descriptor& filter) const {
  const filter::Hashing& hashing = filter.goal.kind().hashing();
  return seed_ == filter.seed && foreign_ == (hashing.foreign ? &hashing : nullptr) &&
         hash_bytes_ >= filter::wire_hash_bytes(hashing, filter.goal.partitions);
}

std::optional<Error> RequestKeys::bind_hashes_to(const Descriptor& filter) {
  if (hash_bytes_ != 0) {
    if (fit(filter)) return std::nullopt;
    return Error{ErrorCode::rebuilding, "the hashes were made for another filter"};
  }
  const filter::Hashing& hashing = filter.goal.kind().hashing();
  const std::size_t each = filter::wire_hash_bytes(hashing, filter.goal.partitions);
  if (wire_.size() % each != 0) {
    return make_error(
        ErrorCode::invalid_request,
        "the body has {} bytes; send {} for each key, the hash_bytes of \"{}\", and nothing else",
        wire_.size(), each, filter.name);
  }
  if (wire_.size() / each > limits::request_keys) {
    return make_error(ErrorCode::too_large, "the request has over {} hashes; send smaller batches",
                      limits::request_keys);
  }
  hashed_keys_ = static_cast<std::uint32_t>(wire_.size() / each);
  hash_bytes_ = each;
  foreign_ = hashing.foreign ? &hashing : nullptr;
  seed_ = filter.seed;
  return std::nullopt;
}

RequestKeys RequestKeys::select(std::span<const std::uint32_t> positions, Storage& storage) const {
  if (!are_hashed_) {
    for (const std::uint32_t position : positions) storage.views.push_back(views_[position]);
    return storage.views;
  }
  for (const std::uint32_t position : positions)
    storage.wire.append(wire_.substr(position * hash_bytes_, hash_bytes_));
  RequestKeys selected = *this;
  selected.wire_ = storage.wire;
  selected.hashed_keys_ = static_cast<std::uint32_t>(positions.size());
  return selected;
}

void RequestKeys::hash(const Descriptor& filter, std::span<std::uint32_t> partition_of_key,
                       std::span<filter::KeyHash> hashes) const {
  const filter::Hashing& hashing = filter.goal.kind().hashing();
  if (!are_hashed_)
    return hashing.hash_keys(views_, filter.seed, filter.goal.partitions, partition_of_key, hashes);
  INVARIANT(fit(filter));
  filter::read_wire_hashes(hashing, wire_, hash_bytes_, filter.goal.partitions, partition_of_key, hashes);
}

}  // namespace bloomery
