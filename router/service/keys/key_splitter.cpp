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

SplitKeys KeySplitter::split(const Descriptor& descriptor, const PartitionMap& map,
                             std::span<const std::string_view> keys) {
  return keys.size() <= kept_keys ? group(descriptor, map, keys) : KeySplitter{}.group(descriptor, map, keys);
}

SplitKeys KeySplitter::group(const Descriptor& descriptor, const PartitionMap& map,
                             std::span<const std::string_view> keys) {
  const FilterRef filter{descriptor.id, descriptor.generation};
  const filter::PartitionTree& tree = map.tree();
  const std::uint32_t origins = descriptor.goal.partitions;
  const std::uint32_t partitions = tree.numbers();
  SplitKeys split;
  if (keys.empty()) return split;
  grow_to(partition_of_key_, keys.size());

  const filter::Hashing& hashing = descriptor.goal.kind().hashing();
  if (map.partitions().size() == 1 || keys.size() == 1) {
    KeyBatch batch{filter};
    batch.width = static_cast<std::uint8_t>(hashing.width);
    batch.hashes.resize(keys.size() * batch.width);
    hashing.hash_keys(keys, descriptor.seed, origins, partition_of_key_, batch.hashes);
    const std::uint32_t partition = tree.partition_of(partition_of_key_.front(), batch.hashes.front());
    batch.slices = {{partition, static_cast<std::uint32_t>(keys.size())}};
    split.batches.push_back({map.shard_of(partition), std::move(batch)});
    return split;
  }

  grow_to(hashes_, keys.size());
  hashing.hash_keys(keys, descriptor.seed, origins, partition_of_key_, hashes_);
  for (std::size_t key = 0; tree.has_split() && key < keys.size(); ++key)
    partition_of_key_[key] = tree.partition_of(partition_of_key_[key], hashes_[key]);
  split.positions.resize(keys.size());
  runs_.clear();
  if (partitions * stripes * stripes <= keys.size()) {
    order_by_counting<stripes>(map, split.positions);
  } else if (partitions <= counted_partitions_per_key * keys.size()) {
    order_by_counting<1>(map, split.positions);
  } else {
    order_by_sorting(map, split.positions);
  }

  split.batches.reserve(std::min<std::size_t>(runs_.size(), limits::shards));
  auto position = split.positions.cbegin();
  for (auto run = runs_.cbegin(); run != runs_.cend();) {
    const ShardId shard = map.shard_of(run->partition);
    const auto first = run;
    std::uint32_t count = 0;
    for (; run != runs_.cend() && map.shard_of(run->partition) == shard; ++run) count += run->keys;
    KeyBatch batch{filter, {first, run}, std::vector<filter::KeyHash>(count)};
#pragma GCC unroll 4
    for (filter::KeyHash& hash : batch.hashes) hash = hashes_[*position++];
    split.batches.push_back({shard, std::move(batch)});
  }
  return split;
}

template <std::size_t Stripes>
void KeySplitter::order_by_counting(const PartitionMap& map, std::span<std::uint32_t> positions) {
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
    if (end > start) runs_.push_back({partition, end - start});
  }

  in_stripes<Stripes>(positions.size(), [&](std::size_t key, std::size_t stripe) {
    positions[cursor(key, stripe)++] = static_cast<std::uint32_t>(key);
  });
}

void KeySplitter::order_by_sorting(const PartitionMap& map, std::span<std::uint32_t> positions) {
  static_assert(limits::partitions <= 1U << 16U, "a rank has 16 bits for the partition");
  ranks_.resize(positions.size());
  for (std::size_t key = 0; key < positions.size(); ++key) {
    const std::uint32_t partition = partition_of_key_[key];
    ranks_[key] = (std::uint64_t{map.shard_of(partition)} << 48U) | (std::uint64_t{partition} << 32U) | key;
  }
  std::ranges::sort(ranks_);
  for (std::size_t place = 0; place < positions.size(); ++place) {
    positions[place] = static_cast<std::uint32_t>(ranks_[place]);
    const std::uint32_t partition = partition_of_key_[positions[place]];
    if (runs_.empty() || runs_.back().partition != partition) runs_.push_back({partition, 0});
    ++runs_.back().keys;
  }
}

}  // namespace bloomery
