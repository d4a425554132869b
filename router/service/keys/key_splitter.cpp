#include "router/service/keys/key_splitter.hpp"

#include <algorithm>

#include "common/base/limits.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery {
namespace {

// Up to this many partitions for each key, a table of them all is cheaper than a sort.
constexpr std::size_t counted_partitions_per_key = 8;

// With few partitions a key would wait for the key before it to move their cursor. So the keys are cut into
// stripes that take turns, each with cursors of its own.
constexpr std::size_t stripes = 4;

// visit(key, stripe). Each stripe's keys come in order, and stand before those of the next stripe.
template <std::size_t Stripes, class Visit>
void in_stripes(std::size_t keys, Visit visit) {
  const std::size_t length = keys / Stripes;
  for (std::size_t step = 0; step < length; ++step) {
#pragma GCC unroll 4
    for (std::size_t stripe = 0; stripe < Stripes; ++stripe) visit(stripe * length + step, stripe);
  }
  for (std::size_t key = Stripes * length; key < keys; ++key) visit(key, Stripes - 1);
}

// The room for a larger request is not kept.
constexpr std::size_t kept_keys = 65'536;

template <class T>
void grow_to(std::vector<T>& scratch, std::size_t size) {
  if (scratch.size() < size) scratch.resize(size);
}

}  // namespace

KeyBatch SplitKeys::batch_of(const ShardShare& share, FilterRef filter) const {
  const std::span<const PartitionSlice> own = slices_of(share);
  const Hashes own_hashes = hashes_of(share);
  return {filter, {own.begin(), own.end()}, {own_hashes.begin(), own_hashes.end()}, width};
}

SplitKeys KeySplitter::split(const Descriptor& descriptor, const PartitionMap& map, const RequestKeys& keys) {
  return keys.size() <= kept_keys ? group(descriptor, map, keys) : KeySplitter{}.group(descriptor, map, keys);
}

SplitKeys KeySplitter::group(const Descriptor& descriptor, const PartitionMap& map, const RequestKeys& keys) {
  const filter::PartitionTree& tree = map.tree();
  const std::uint32_t partitions = tree.numbers();
  SplitKeys split;
  if (keys.empty()) return split;
  grow_to(partition_of_key_, keys.size());

  const filter::Hashing& hashing = descriptor.goal.kind().hashing();
  split.width = static_cast<std::uint8_t>(hashing.width);
  split.hashes.resize(keys.size() * split.width);
  if (map.partitions().size() == 1 || keys.size() == 1) {
    keys.hash(descriptor, partition_of_key_, split.hashes);
    const std::uint32_t partition = tree.partition_of(partition_of_key_.front(), split.hashes.front());
    const auto count = static_cast<std::uint32_t>(keys.size());
    split.slices = {{partition, count}};
    split.shares = {{map.shard_of(partition), 0, 1, 0, count}};
    return split;
  }

  grow_to(hashes_, keys.size());
  keys.hash(descriptor, partition_of_key_, hashes_);
  for (std::size_t key = 0; tree.has_split() && key < keys.size(); ++key)
    partition_of_key_[key] = tree.partition_of(partition_of_key_[key], hashes_[key]);
  split.positions.resize(keys.size());
  split.slices.reserve(std::min(keys.size(), map.partitions().size()));
  if (partitions * stripes * stripes <= keys.size()) {
    order_by_counting<stripes>(map, split);
  } else if (partitions <= counted_partitions_per_key * keys.size()) {
    order_by_counting<1>(map, split);
  } else {
    order_by_sorting(map, split);
  }

  split.shares.reserve(std::min<std::size_t>(split.slices.size(), limits::shards));
  std::uint32_t key = 0;
  for (std::uint32_t slice = 0; slice < split.slices.size(); key += split.slices[slice++].keys) {
    const ShardId shard = map.shard_of(split.slices[slice].partition);
    if (split.shares.empty() || split.shares.back().shard != shard)
      split.shares.push_back({shard, slice, 0, key, 0});
    ++split.shares.back().slices;
    split.shares.back().keys += split.slices[slice].keys;
  }
  return split;
}

template <std::size_t Stripes>
void KeySplitter::order_by_counting(const PartitionMap& map, SplitKeys& split) {
  const std::span positions{split.positions};
  cursors_.assign(map.tree().numbers() * Stripes, 0);
  const auto cursor = [cursors = cursors_.data(), partition_of = partition_of_key_.data()](
                          std::size_t key, std::size_t stripe) -> std::uint32_t& {
    return cursors[partition_of[key] * Stripes + stripe];
  };
  in_stripes<Stripes>(positions.size(), [&](std::size_t key, std::size_t stripe) { ++cursor(key, stripe); });

  std::uint32_t end = 0;
  for (const std::uint32_t partition : map.partitions()) {
    const std::uint32_t start = end;
    for (std::uint32_t& count : std::span{cursors_}.subspan(partition * Stripes, Stripes))
      end += std::exchange(count, end);
    if (end > start) split.slices.push_back({partition, end - start});
  }

  in_stripes<Stripes>(positions.size(), [&, from = hashes_.data(), to = split.hashes.data()](
                                            std::size_t key, std::size_t stripe) {
    const std::uint32_t place = cursor(key, stripe)++;
    positions[place] = static_cast<std::uint32_t>(key);
    to[place] = from[key];
  });
}

void KeySplitter::order_by_sorting(const PartitionMap& map, SplitKeys& split) {
  const std::span positions{split.positions};
  static_assert(limits::partitions <= 1U << 16U, "a rank has 16 bits for the partition");
  ranks_.resize(positions.size());
  for (std::size_t key = 0; key < positions.size(); ++key) {
    const std::uint32_t partition = partition_of_key_[key];
    ranks_[key] = (std::uint64_t{map.shard_of(partition)} << 48U) | (std::uint64_t{partition} << 32U) | key;
  }
  std::ranges::sort(ranks_);
  for (std::size_t place = 0; place < positions.size(); ++place) {
    positions[place] = static_cast<std::uint32_t>(ranks_[place]);
    split.hashes[place] = hashes_[positions[place]];
    append_slice(split.slices, {partition_of_key_[positions[place]], 1});
  }
}

}  // namespace bloomery
