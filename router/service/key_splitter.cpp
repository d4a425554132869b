#include "router/service/key_splitter.hpp"

#include <algorithm>

#include "common/base/limits.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery {
namespace {

// Up to this many partitions for each key, a table of them all is cheaper than a sort.
constexpr std::size_t counted_partitions_per_key = 8;

// With few partitions a key would wait for the key before it to move their cursor. So the keys are cut into
// workers that take turns, each with cursors of its own.
constexpr std::size_t workers = 4;

// visit(key, worker). Each worker's keys come in order, and stand before those of the next worker.
template <std::size_t Workers, class Visit>
void in_workers(std::size_t keys, Visit visit) {
  const std::size_t length = keys / Workers;
  for (std::size_t step = 0; step < length; ++step) {
#pragma GCC unroll 4
    for (std::size_t worker = 0; worker < Workers; ++worker) visit(worker * length + step, worker);
  }
  for (std::size_t key = Workers * length; key < keys; ++key) visit(key, Workers - 1);
}

// The room for a larger request is not kept.
constexpr std::size_t kept_keys = 65'536;

template <class T>
void grow_to(std::vector<T>& scratch, std::size_t size) {
  if (scratch.size() < size) scratch.resize(size);
}

}  // namespace

SplitKeys KeySplitter::split(const Descriptor& descriptor, std::uint32_t shards,
                             std::span<const std::string_view> keys) {
  return keys.size() <= kept_keys ? group(descriptor, shards, keys)
                                  : KeySplitter{}.group(descriptor, shards, keys);
}

SplitKeys KeySplitter::group(const Descriptor& descriptor, std::uint32_t shards,
                             std::span<const std::string_view> keys) {
  const FilterRef filter{descriptor.id, descriptor.generation};
  const std::uint32_t partitions = descriptor.goal.partitions;
  SplitKeys split;
  if (keys.empty()) return split;
  grow_to(partition_of_key_, keys.size());

  const filter::Hashing& hashing = descriptor.goal.kind().hashing();
  if (partitions == 1 || keys.size() == 1) {
    KeyBatch batch{filter};
    batch.width = static_cast<std::uint8_t>(hashing.width);
    batch.hashes.resize(keys.size() * batch.width);
    hashing.hash_keys(keys, descriptor.seed, partitions, partition_of_key_, batch.hashes);
    const std::uint32_t partition = partition_of_key_.front();
    batch.slices = {{partition, static_cast<std::uint32_t>(keys.size())}};
    split.batches.push_back({descriptor.shard_of(partition, shards), std::move(batch)});
    return split;
  }

  grow_to(hashes_, keys.size());
  hashing.hash_keys(keys, descriptor.seed, partitions, partition_of_key_, hashes_);
  split.positions.resize(keys.size());
  runs_.clear();
  if (partitions * workers * workers <= keys.size()) {
    order_by_counting<workers>(partitions, shards, split.positions);
  } else if (partitions <= counted_partitions_per_key * keys.size()) {
    order_by_counting<1>(partitions, shards, split.positions);
  } else {
    order_by_sorting(shards, split.positions);
  }

  split.batches.reserve(std::min<std::size_t>(runs_.size(), shards));
  auto position = split.positions.cbegin();
  for (auto run = runs_.cbegin(); run != runs_.cend();) {
    const ShardId shard = descriptor.shard_of(run->partition, shards);
    const auto first = run;
    std::uint32_t count = 0;
    for (; run != runs_.cend() && descriptor.shard_of(run->partition, shards) == shard; ++run)
      count += run->keys;
    KeyBatch batch{filter, {first, run}, std::vector<filter::KeyHash>(count)};
#pragma GCC unroll 4
    for (filter::KeyHash& hash : batch.hashes) hash = hashes_[*position++];
    split.batches.push_back({shard, std::move(batch)});
  }
  return split;
}

template <std::size_t Workers>
void KeySplitter::order_by_counting(std::uint32_t partitions, std::uint32_t shards,
                                    std::span<std::uint32_t> positions) {
  cursors_.assign(partitions * Workers, 0);
  const auto cursor = [cursors = cursors_.data(), partition_of = partition_of_key_.data()](
                          std::size_t key, std::size_t worker) -> std::uint32_t& {
    return cursors[partition_of[key] * Workers + worker];
  };
  in_workers<Workers>(positions.size(), [&](std::size_t key, std::size_t worker) { ++cursor(key, worker); });

  std::uint32_t end = 0;
  for (std::uint32_t first = 0; first < std::min(partitions, shards); ++first) {
    for (std::uint32_t partition = first; partition < partitions; partition += shards) {
      const std::uint32_t start = end;
      for (std::uint32_t& count : std::span{cursors_}.subspan(partition * Workers, Workers))
        end += std::exchange(count, end);
      if (end > start) runs_.push_back({partition, end - start});
    }
  }

  in_workers<Workers>(positions.size(), [&](std::size_t key, std::size_t worker) {
    positions[cursor(key, worker)++] = static_cast<std::uint32_t>(key);
  });
}

void KeySplitter::order_by_sorting(std::uint32_t shards, std::span<std::uint32_t> positions) {
  static_assert(limits::partitions <= 1U << 16U, "a rank has 16 bits for the partition");
  ranks_.resize(positions.size());
  for (std::size_t key = 0; key < positions.size(); ++key) {
    const std::uint64_t partition = partition_of_key_[key];
    ranks_[key] = ((partition % shards) << 48U) | (partition << 32U) | key;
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
