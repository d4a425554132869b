#include "node/storage/checkpoint/shard_loader.hpp"

#include <algorithm>
#include <utility>

#include "common/base/limits.hpp"
#include "common/base/overloaded.hpp"

namespace bloomery::node {
namespace {

// What is loaded unasked leaves most of the memory to a replay, and does not make a start slow.
constexpr std::uint64_t unasked_share = 8;
constexpr std::uint64_t most_unasked_bytes = 256 * limits::mib;

// A longer schedule is read from the checkpoint less often.
std::size_t schedule_capacity(const MemoryBudget& budget) {
  return std::clamp<std::uint64_t>(budget.limit() / (256 * limits::kib), 1, 16384);
}

}  // namespace

std::vector<LargeFilter> LoadedShard::admit(Fetch fetched) {
  damaged.merge(fetched.damaged);
  std::vector<LargeFilter> unread;
  const auto name = [this](StoredName& stored) {
    if (!state.knows(stored.name)) state.admit(stored.name, stored.listing);
  };
  const auto filter = [this](StoredFilter& stored) {
    if (state.knows(stored.id)) return;
    PartitionSums sums;
    for (const checkpoint::Header& header : stored.headers) {
      sums += PartitionSums::of(header.id, header.layers, header.digest);
      stored.partitions.at(header.id).stored = Checkpointer::note_of(header);
    }
    state.admit(stored.id, std::move(stored.partitions), sums);
    checkpointer.erase_soon(stored.dead_pages);
  };
  const auto reply = [this](StoredReply& stored) {
    state.replies().admit(stored.id, std::move(stored.found));
  };
  for (auto& found : fetched.found) {
    std::visit(Overloaded{name, filter, reply,
                          [&unread](LargeFilter& large) { unread.push_back(std::move(large)); }},
               found);
  }
  return unread;
}

void LoadedShard::evict(const Subject& subject) {
  if (const auto* filter = std::get_if<FilterId>(&subject)) checkpointer.expect_stored(state, *filter);
  state.evict(subject);
}

ShardLoader::ShardLoader(ShardId shard, std::uint32_t shards, MemoryBudget& budget,
                         checkpoint::Parser::Pages pages)
    : shard_(shard), shards_(shards), budget_(&budget), charge_(budget), parser_(shard, pages) {
  contents_.schedule = Schedule{schedule_capacity(budget)};
}

Result<void> ShardLoader::feed(std::span<const Record> records) {
  for (const Record& record : records) {
    Result<checkpoint::Piece> piece = parser_.parse(record.key, record.value);
    if (!piece) return fail(piece.error());
    std::visit([this](auto& held) { this->take(std::move(held)); }, *piece);
  }
  return {};
}

Result<LoadedShard> ShardLoader::finish() && {
  if (Result<void> whole = parser_.finish(); !whole) return fail(whole.error());
  contents_.catalog = Catalog{std::move(listings_), ReplyMemory{std::move(catalog_replies_)}, cold_entries_};
  charge_.set(0);
  return LoadedShard{ShardState{shard_, shards_, *budget_, std::move(contents_)}, std::move(checkpointer_),
                     whole_at_};
}

void ShardLoader::take(const CatalogEntry& listing) {
  if (listing.intent || budget_->used() + Catalog::catalog_entry_bytes <= budget_->limit() / unasked_share) {
    listings_.insert(listing);
    return charge_.set(listings_.bytes());
  }
  cold_entries_.listings += 1;
  cold_entries_.digest += digest_of(listing);
  if (const auto& expiry = listing.descriptor.expiry)
    contents_.schedule.add({expiry->due(), listing.descriptor.name});
}

void ShardLoader::take(const checkpoint::Header& header) {
  const FilterId filter = header.id.filter;
  whole_at_ = std::max(whole_at_, header.version.position);
  checkpointer_.stored_count_ += 1;
  checkpointer_.stored_digest_ += checkpoint::fingerprint(header.id, header.version.position);
  contents_.cold += PartitionSums::of(header.id, header.layers, header.digest);
  if (header.rotation_due) contents_.schedule.add({*header.rotation_due, filter});

  if (!first_filters_.empty() && first_filters_.back() == Subject{filter}) first_filters_.pop_back();
  first_bytes_ += header.bytes();
  if (budget_->used() + first_bytes_ <= std::min(budget_->limit() / unasked_share, most_unasked_bytes)) {
    first_filters_.emplace_back(filter);
  }
}

void ShardLoader::take(checkpoint::CatalogReplies page) { catalog_replies_.merge(page.replies); }

void ShardLoader::take(checkpoint::Summary summary) {
  contents_.applied = summary.applied;
  contents_.time = summary.time;
  contents_.fences = summary.fences;
  contents_.history = summary.history;
  whole_at_ = std::max({whole_at_, summary.applied.index, summary.whole_at});
  checkpointer_.summary_ = std::move(summary);
}

}  // namespace bloomery::node
