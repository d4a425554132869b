#include "node/storage/checkpoint/cold_reads.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/overloaded.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "node/storage/checkpoint/checkpoint_store.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

using checkpoint::Header;
using checkpoint::Parsed;
using checkpoint::Parser;
using Found = Fetch::Found;

KeyRange with_tag(char tag) { return {make_key(tag), make_key(static_cast<char>(tag + 1))}; }

Result<Found> fetch_name(Snapshot& pages, ShardId shard, const std::string& name) {
  StoredName stored{name};
  const auto take = [&stored](Parsed& parsed) {
    stored.entry = std::get<CatalogEntry>(std::move(parsed));
    return false;
  };
  return scan_parsed(pages, Parser{shard}, checkpoint::only(checkpoint::catalog_entry_key(name)), take)
      .map([&stored] { return Found{std::move(stored)}; });
}

Result<Found> fetch_reply(Snapshot& pages, ShardId shard, const ColdReply& wanted) {
  std::string page;
  const auto take = [&page](std::string_view /*key*/, std::string_view value) {
    page = value;
    return false;
  };
  const std::string key = checkpoint::page_key(wanted.partition, {wanted.page, wanted.slot});
  return scan_records(pages, Parser{shard}, checkpoint::only(key), take)
      .and_then([&] { return checkpoint::parse_cold_reply(shard, wanted, page); })
      .map([&wanted](const auto& reply) { return Found{StoredReply{wanted, reply}}; });
}

// Adds a page to the partition whose header came last.
void restore_page(Partition& partition, Parsed& parsed, ReplyIndex* index) {
  if (const auto* bits = std::get_if<checkpoint::Bits>(&parsed)) {
    const bool restored = partition.state->restore_page(bits->id, std::as_bytes(std::span{bits->bytes}));
    INVARIANT(restored);
  } else if (const auto* page = std::get_if<checkpoint::PageOfClaims>(&parsed)) {
    partition.restore_claims(page->claims);
  } else {
    auto& stored = std::get<checkpoint::PageOfReplies>(parsed);
    INVARIANT(index != nullptr);
    partition.change_replies([&](PagedReplies& replies) {
      replies.restore(stored.ref.id, stored.ref.slot, stored.ref.checksum, std::move(stored.page), *index);
    });
  }
}

// Adds the size of what it builds to `total_bytes`.
Result<Found> fetch_filter(Snapshot& pages, ShardId shard, FilterId id, const job::FetchCold& job,
                           const IsStub& is_stub, std::uint64_t& total_bytes) {
  const auto size_of = [&](const Header& header) {
    return is_stub && is_stub(header.id) ? 0 : header.bytes();
  };
  StoredFilter stored{id};
  std::map<PartitionId, ReplyMemory::Replies> old_replies;
  std::uint64_t bytes = 0;
  PartitionChecks latest;
  const auto build = [&](Parsed& parsed) {
    if (auto* header = std::get_if<Header>(&parsed)) {
      const std::uint64_t size = size_of(*header);
      bytes += size;
      if (bytes > job.room_bytes) return false;
      Partition& partition = stored.partitions[header->id] = header->stub();
      if (latest.id == header->id) partition.checked = latest.counts;
      if (size > 0 && !header->handover.retired)
        partition.state = header->goal.kind().make_state(header->layers);
      stored.headers.push_back(std::move(*header));
    } else if (auto* old = std::get_if<checkpoint::PartitionReplies>(&parsed)) {
      old_replies[stored.headers.back().id].merge(old->replies);
    } else if (Partition& last = stored.partitions.rbegin()->second; !last.is_stub()) {
      restore_page(last, parsed, job.index);
    }
    return true;
  };
  const KeyRange keys = checkpoint::filter_keys(id);
  const auto keep_checks = [&latest](const PartitionChecks& checks) { latest = checks; };
  if (Result<void> read = scan_parsed(pages, Parser{shard}, keys, build, &stored.dead_pages, keep_checks);
      !read)
    return fail(read.error());
  if (bytes <= job.room_bytes) {
    total_bytes += bytes;
    for (auto& [partition, replies] : old_replies)
      stored.partitions.at(partition).set_replies(ReplyMemory{std::move(replies)});
    return stored;
  }

  LargeFilter large{id};
  const auto measure = [&](const Parsed& parsed) {
    large.bytes += size_of(large.headers.emplace_back(std::get<Header>(parsed)));
    return true;
  };
  return scan_parsed(pages, Parser{shard, Parser::Pages::skipped}, keys, measure).map([&large] {
    return Found{std::move(large)};
  });
}

Result<StoredPage> list_stored(Snapshot& pages, ShardId shard, const request::List& list) {
  StoredPage page;
  KeyRange range = with_tag(checkpoint::catalog_entry_tag);
  range.first = checkpoint::catalog_entry_key(list.after < list.prefix ? list.prefix : list.after + '\0');
  const auto take = [&](Parsed& parsed) {
    auto& entry = std::get<CatalogEntry>(parsed);
    if (!entry.descriptor.name.starts_with(list.prefix)) return false;
    page.more = page.entries.size() == list.limit;
    if (!page.more) page.entries.push_back(std::move(entry));
    return !page.more;
  };
  return scan_parsed(pages, Parser{shard}, range, take).map([&page] { return std::move(page); });
}

// Entries lie in the order of their names, so this passes over all of them.
Result<StoredPage> scan_stored(Snapshot& pages, ShardId shard, const request::Scan& scan) {
  StoredPage page;
  std::multimap<std::uint64_t, Record> lowest;
  const auto take = [&](std::string_view key, std::string_view value) -> Result<bool> {
    const std::uint64_t rank = scan_rank(key.substr(1));
    if (rank < scan.from) return true;
    if (lowest.size() >= scan.limit && (lowest.empty() || rank > lowest.rbegin()->first))
      return page.more = true;
    lowest.emplace(rank, Record{std::string{key}, std::string{value}});
    if (const std::uint64_t last = lowest.rbegin()->first; lowest.size() - lowest.count(last) >= scan.limit) {
      lowest.erase(last);
      page.more = true;
    }
    return true;
  };
  const Result<void> read = scan_records(pages, Parser{shard}, with_tag(checkpoint::catalog_entry_tag), take);
  if (!read) return fail(read.error());
  for (const auto& [rank, record] : lowest) {
    Result<Parsed> parsed = Parser{shard}.parse(record.key, record.value);
    if (!parsed) return fail(parsed.error());
    page.entries.push_back(std::get<CatalogEntry>(*std::move(parsed)));
  }
  return page;
}

}  // namespace

Result<Fetch> fetch(Database& pages, ShardId shard, const job::FetchCold& job, const IsStub& is_stub) {
  const std::unique_ptr<Snapshot> snapshot = pages.snapshot();
  const filter::PagedMemory::Borrowing borrowing{job.lender};
  std::uint64_t bytes = 0;
  const Overloaded fetch_one{
      [&](FilterId id) { return fetch_filter(*snapshot, shard, id, job, is_stub, bytes); },
      [&](const std::string& name) { return fetch_name(*snapshot, shard, name); },
      [&](const ColdReply& reply) { return fetch_reply(*snapshot, shard, reply); }};
  Fetch fetched;
  for (const CacheKey& key : job.keys) {
    if (bytes > job.room_bytes) break;
    Result<Found> found = std::visit(fetch_one, key);
    if (!found) return fail(found.error());
    fetched.found.push_back(*std::move(found));
  }
  return fetched;
}

Result<StoredPage> read_catalog(Database& pages, ShardId shard, const job::ReadCatalog& job) {
  if (const auto* list = std::get_if<request::List>(&job.page))
    return list_stored(*pages.snapshot(), shard, *list);
  return scan_stored(*pages.snapshot(), shard, std::get<request::Scan>(job.page));
}

Result<response::Measurements> measure_cold(Database& pages, ShardId shard, const job::MeasureCold& job) {
  const std::unique_ptr<Snapshot> snapshot = pages.snapshot();
  // In the order of their keys, so that neighbours share the database's blocks.
  std::vector<std::size_t> order(job.filters.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&job](std::size_t at) { return job.filters[at].filter.id; });
  response::Measurements found{std::vector<response::Measurement>(order.size())};
  for (const std::size_t at : order) {
    const request::Measure& request = job.filters[at];
    std::vector<PartitionFigures> figures;
    PartitionChecks latest;
    const auto take = [&](const Parsed& parsed) {
      const auto& header = std::get<Header>(parsed);
      PartitionFigures& partition = figures.emplace_back(header.figures(!request.skips_rate));
      if (latest.id == header.id) partition.checked = latest.counts;
      return true;
    };
    const Result<void> read = scan_parsed(*snapshot, Parser{shard, Parser::Pages::skipped},
                                          checkpoint::filter_keys(request.filter.id), take, nullptr,
                                          [&latest](const PartitionChecks& checks) { latest = checks; });
    if (!read) return fail(read.error());
    found.each[at] = measure(figures, request, job.now);
  }
  return found;
}

Result<Schedule> read_schedule(Database& pages, ShardId shard, const job::ReadSchedule& job) {
  Schedule schedule{job.capacity};
  const auto add = [&](std::optional<ShardTime> due, const CacheKey& key) {
    if (due && Schedule::Item{*due, key} >= job.from) schedule.add({*due, key});
  };
  const auto take = [&add](const Parsed& parsed) {
    if (const auto* entry = std::get_if<CatalogEntry>(&parsed)) add(entry->expires(), entry->descriptor.name);
    if (const auto* header = std::get_if<Header>(&parsed)) add(header->rotation_due, header->id.filter);
    return true;
  };
  return scan_parsed(*pages.snapshot(), Parser{shard, Parser::Pages::skipped}, {}, take).map([&schedule] {
    return std::move(schedule);
  });
}

Result<void> read_metadata(Database& pages, ShardId shard,
                           const std::function<Result<void>(const Record&)>& visit,
                           const OnChecks& on_checks) {
  const auto take = [&visit](std::string_view key, std::string_view value) {
    return visit({std::string{key}, std::string{value}}).map([] { return true; });
  };
  return scan_records(*pages.snapshot(), Parser{shard, Parser::Pages::skipped}, {}, take, on_checks);
}

}  // namespace bloomery::node
