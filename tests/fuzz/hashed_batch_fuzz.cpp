// Any bytes are refused as a batch of hashes, or each falls in a partition. Taken as one key, they give the
// same hash and partition whether the client hashes it or the router does.

#include <cstdint>
#include <vector>

#include "common/base/invariant.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/hashed_keys.hpp"
#include "router/http/keys/hashed_batches.hpp"
#include "router/service/keys/request_keys.hpp"

namespace {

using namespace bloomery;
using Placed = std::pair<std::vector<std::uint32_t>, std::vector<filter::KeyHash>>;

Placed place(RequestKeys keys, const Descriptor& filter) {
  if (keys.bind_to(filter)) return {};
  Placed placed;
  placed.first.resize(keys.size());
  placed.second.resize(keys.size() * filter.goal.kind().hashing().width);
  keys.hash(filter, placed.first, placed.second);
  return placed;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes{reinterpret_cast<const char*>(data), size};
  for (const filter::FilterKind* kind : filter::all_kinds()) {
    const filter::Hashing& hashing = kind->hashing();
    Descriptor filter{.seed = hashing.foreign ? 0 : size};
    filter.goal.kind_id = kind->id();
    filter.goal.partitions = hashing.foreign ? 1 : 1 + static_cast<std::uint32_t>(size % 3 * size);

    const std::vector<std::uint32_t> partitions = place(RequestKeys::hashed(bytes), filter).first;
    const std::size_t each = filter::wire_hash_bytes(hashing, filter.goal.partitions);
    INVARIANT(partitions.size() == (size % each == 0 ? size / each : 0));
    for (const std::uint32_t partition : partitions) INVARIANT(partition < filter.goal.partitions);

    const KeyViews key{&bytes, 1};
    const std::string wire = filter::hash_for_wire(hashing, key, filter.seed, each);
    INVARIANT(place(RequestKeys::hashed(wire), filter) == place(key, filter));
  }
  if (const auto id = api::parse_resume_token(bytes))
    INVARIANT(http::equal_ignoring_case(api::resume_token(*id), bytes));
  return 0;
}
