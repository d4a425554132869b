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

// Gives what they counted for while they were cold.
PartitionSums admit_partitions(ShardState& state, FilterId filter,
                               std::span<const checkpoint::Header> headers, PartitionTable::Map partitions) {
  PartitionSums sums;
  for (const checkpoint::Header& header : headers) {
    sums += PartitionSums::of(header.id, header.goal, header.layers, header.digest);
    partitions.at(header.id).stored = Checkpointer::info_of(header);
  }
  state.partitions().admit(filter, std::move(partitions), sums, state.schedule());
  return sums;
}

}  // namespace

std::vector<LargeFilter> LoadedShard::admit(Fetch fetched) {
  damaged.merge(fetched.damaged);
  std::vector<LargeFilter> unread;
  const Overloaded admit_one{
      [this](StoredName& stored) {
        if (!state.knows(stored.name)) state.catalog().admit(stored.name, stored.entry, state.schedule());
      },
      [this](StoredFilter& stored) {
        if (state.knows(stored.id)) return;
        admit_partitions(state, stored.id, stored.headers, std::move(stored.partitions));
        checkpointer.erase_soon(stored.dead_pages);
      },
      [this](StoredReply& stored) { state.partitions().replies().admit(stored.id, std::move(stored.found)); },
      [&unread](LargeFilter& large) { unread.push_back(std::move(large)); }};
  for (Fetch::Found& found : fetched.found) std::visit(admit_one, found);
  return unread;
}

void LoadedShard::evict(const CacheKey& key) {
  if (const auto* name = std::get_if<std::string>(&key))
    return state.catalog().evict(*name, state.schedule());
  checkpointer.expect_stored(state, std::get<FilterId>(key));
  state.partitions().evict(std::get<FilterId>(key), state.schedule());
}

bool LoadedShard::rewrite(const StoredDamage& damage) {
  if (!damage.partition) return false;
  const PartitionId id = *damage.partition;
  if (damaged.contains(id.filter) || !state.knows(id.filter)) return false;
  const Partition* partition = state.partitions().find(id);
  if (partition == nullptr) return true;  // it was removed, and the round erases it
  // Stored replies leave memory, so such a page can only go once it has expired.
  if (damage.page && PagedReplies::owns(*damage.page) &&
      partition->paged_replies().page(*damage.page) != nullptr)
    return false;
  state.partitions().mark_unsaved(id);
  checkpointer.rewrite(id, damage.page);
  return true;
}

Response LoadedShard::apply_to_stubs(std::span<const LargeFilter* const> filters, const Entry& entry) {
  std::map<FilterId, PartitionSums> sums;
  for (const LargeFilter* filter : filters) {
    if (sums.contains(filter->id)) continue;
    PartitionTable::Map stubs;
    for (const checkpoint::Header& header : filter->headers) stubs[header.id] = header.stub();
    sums[filter->id] = admit_partitions(state, filter->id, filter->headers, std::move(stubs));
  }
  Response response = state.apply(entry);
  for (const auto& [filter, its] : sums) state.partitions().withdraw(filter, its, state.schedule());
  return response;
}

ShardLoader::ShardLoader(ShardId shard, std::uint32_t shards, MemoryBudget& budget,
                         checkpoint::Parser::Pages pages)
    : shards_(shards), budget_(&budget), charge_(budget), parser_(shard, pages) {
  contents_.schedule = Schedule{schedule_capacity(budget)};
}

Result<void> ShardLoader::feed(std::span<const Record> records) {
  for (const Record& record : records) {
    if (checkpoint::is_checks_key(record.key)) {
      if (const auto checks = checkpoint::parse_checks(record.key, record.value)) take(*checks);
      continue;
    }
    Result<checkpoint::Parsed> parsed = parser_.parse(record.key, record.value);
    if (!parsed) return fail(parsed.error());
    if (const auto* entry = std::get_if<CatalogEntry>(&*parsed)) take(*entry);
    if (const auto* header = std::get_if<checkpoint::Header>(&*parsed)) take(*header);
    if (auto* page = std::get_if<checkpoint::CatalogReplies>(&*parsed))
      contents_.catalog_replies.merge(page->replies);
  }
  return {};
}

Result<LoadedShard> ShardLoader::finish() && {
  if (Result<void> whole = parser_.finish(); !whole) return fail(whole.error());
  const checkpoint::Summary& summary = parser_.summary();
  contents_.applied = summary.applied;
  contents_.time = summary.time;
  contents_.fences = {summary.fences};
  contents_.history = summary.history;
  contents_.records = summary.records;
  charge_.set(0);
  LoadedShard loaded{ShardState{parser_.shard(), shards_, *budget_, std::move(contents_)},
                     Checkpointer{summary, parser_.partitions()},
                     std::max({whole_at_, summary.applied.index, summary.whole_at})};
  loaded.state.skip_digests_through(loaded.whole_at);
  loaded.state.partitions().checks().expect(std::move(headless_checks_));
  return loaded;
}

void ShardLoader::take(const CatalogEntry& entry) {
  if (entry.intent || budget_->used() + Catalog::entry_bytes <= budget_->limit() / unasked_share) {
    contents_.entries.insert(entry);
    return charge_.set(contents_.entries.bytes());
  }
  contents_.cold_entries.count += 1;
  contents_.cold_entries.digest += digest_of(entry);
  if (const auto due = entry.expires()) contents_.schedule.add({*due, entry.descriptor.name});
}

void ShardLoader::take(const checkpoint::Header& header) {
  const FilterId filter = header.id.filter;
  headless_checks_.erase(header.id);
  whole_at_ = std::max(whole_at_, header.version.position);
  contents_.cold_partitions += PartitionSums::of(header.id, header.goal, header.layers, header.digest);
  if (header.rotation_due) contents_.schedule.add({*header.rotation_due, filter});

  if (!first_filters_.empty() && first_filters_.back() == CacheKey{filter}) first_filters_.pop_back();
  first_bytes_ += header.bytes();
  if (budget_->used() + first_bytes_ <= std::min(budget_->limit() / unasked_share, most_unasked_bytes)) {
    first_filters_.emplace_back(filter);
  }
}

}  // namespace bloomery::node
