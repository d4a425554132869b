#include "node/storage/shard_loader.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::node {

ShardLoader::ShardLoader(ShardId shard, std::uint32_t shards, MemoryBudget& budget, Restart restart)
    : shard_(shard),
      shards_(shards),
      budget_(&budget),
      restart_(std::move(restart)),
      charge_(budget),
      parser_(shard) {}

Result<void> ShardLoader::feed(std::span<const Record> records) {
  for (const Record& record : records) {
    Result<checkpoint::Piece> piece = parser_.parse(record.key, record.value);
    if (!piece) return fail(piece.error());
    Result<void> taken = std::visit([this](auto& held) { return this->take(std::move(held)); }, *piece);
    if (!taken) return taken;
  }
  return {};
}

Result<LoadedShard> ShardLoader::finish() && {
  if (Result<void> whole = parser_.finish(); !whole) return fail(whole.error());
  end_partition();
  contents_.catalog = Catalog{std::move(listings_), ReplyMemory{std::move(catalog_replies_)}};
  LoadedShard loaded{ShardState{shard_, shards_, *budget_, std::move(contents_)}, std::move(checkpointer_),
                     whole_at_};
  charge_.set(0);
  return loaded;
}

Result<void> ShardLoader::take(Listing listing) {
  std::string name = listing.descriptor.name;
  listings_.emplace_hint(listings_.end(), std::move(name), std::move(listing));
  return reserve(Catalog::listing_bytes);
}

Result<void> ShardLoader::take(checkpoint::Header header) {
  end_partition();
  whole_at_ = std::max(whole_at_, header.version.position);
  checkpointer_.stored_digest_ += checkpoint::fingerprint(header.id, header.version.position);
  checkpointer_.stored_[header.id] = {header.version, std::move(header.pages)};

  Partition& partition = contents_.partitions[header.id];
  partition.generation = header.generation;
  partition.goal = header.goal;
  partition.rotation_due = header.rotation_due;
  partition.position = header.version.position;
  if (restart_.doomed && restart_.doomed(header.id)) return {};
  for (const filter::LayerState& layer : header.layers) {
    if (Result<void> reserved = reserve(layer.geometry.bytes()); !reserved) return reserved;
    try {
      partition.bloom.add_layer(layer);
    } catch (const std::bad_alloc&) {
      return fail(ErrorCode::out_of_memory, "the system refused {} bytes of memory", layer.geometry.bytes());
    }
  }
  return reserve(Partition::overhead_bytes);
}

Result<void> ShardLoader::take(checkpoint::Bits bits) {
  filter::Bloom& bloom = contents_.partitions.rbegin()->second.bloom;
  const bool restored = bloom.restore_page(bits.id, std::as_bytes(std::span{bits.bytes}));
  INVARIANT(restored || bloom.bytes() == 0);
  return {};
}

Result<void> ShardLoader::take(checkpoint::PartitionReplies page) {
  partition_replies_.merge(page.replies);
  return {};
}

Result<void> ShardLoader::take(checkpoint::CatalogReplies page) {
  catalog_replies_.merge(page.replies);
  return {};
}

Result<void> ShardLoader::take(checkpoint::Summary summary) {
  contents_.applied = summary.applied;
  contents_.time = summary.time;
  contents_.fences = summary.fences;
  whole_at_ = std::max({whole_at_, summary.applied.index, summary.whole_at});
  checkpointer_.summary_ = std::move(summary);
  return {};
}

Result<void> ShardLoader::reserve(std::uint64_t bytes) {
  std::optional<MemoryBudget::Charge> reserved;
  if (restart_.room_bytes) {
    if (bytes > *restart_.room_bytes) return fail(out_of_memory(bytes, *restart_.room_bytes));
    *restart_.room_bytes -= bytes;
  } else {
    reserved = restart_.doomed ? budget_->reserve_again(bytes) : budget_->reserve(bytes);
    if (!reserved) return fail(out_of_memory(bytes, budget_->free_for_filters()));
  }
  charge_.set(charge_.bytes() + bytes);
  return {};
}

void ShardLoader::end_partition() {
  if (partition_replies_.empty()) return;
  ReplyMemory& replies = contents_.partitions.rbegin()->second.replies;
  replies = ReplyMemory{std::exchange(partition_replies_, {})};
  charge_.set(charge_.bytes() + replies.bytes());
}

}  // namespace bloomery::node
