#include "node/storage/checkpoint/cold_reads.hpp"

#include <algorithm>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "node/storage/checkpoint/checkpoint_parser.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

using checkpoint::Header;
using checkpoint::Parser;

// One shard's records at one moment. A visit gives whether to go on, or the damage that it met.
class Shelf {
 public:
  Shelf(Database& pages, ShardId shard)
      : snapshot_(pages.snapshot()), shard_(shard), prefix_(make_key(shard)) {}

  // `parser` names the record that cannot be read.
  template <class Visit>
  Result<void> records(const KeyRange& range, Parser::Pages pages, const Parser& parser, Visit visit) {
    Result<bool> more = true;
    std::string skip_to;
    const auto step = [&](std::string_view stored_key, std::string_view value) {
      const std::string_view key = stored_key.substr(prefix_.size());
      const bool skips = pages == Parser::Pages::skipped && key.starts_with(checkpoint::partition_tag);
      if (skips) skip_to = prefix_ + checkpoint::after_partition_of(key);
      if (!skips || !checkpoint::is_page_key(key)) more = visit(key, value);
      return more.value_or(false);
    };
    const std::string end = range.end.empty() ? make_key(shard_ + 1) : prefix_ + range.end;
    const Stored<void> scanned = snapshot_->skip_scan(prefix_ + range.first, end, step, skip_to);
    if (!more) return fail(more.error());
    if (!scanned) return fail(parser.unreadable(scanned.error().message));
    return {};
  }

  template <class Visit>
  Result<void> pieces(const KeyRange& range, Parser::Pages pages, Visit visit,
                      std::vector<std::string>* dead_pages = nullptr) {
    Parser parser{shard_, pages};
    bool whole = true;
    const auto parse = [&](std::string_view key, std::string_view value) -> Result<bool> {
      if (parser.is_dead(key)) {
        if (dead_pages != nullptr) dead_pages->emplace_back(key);
        return true;
      }
      Result<checkpoint::Piece> piece = parser.parse(key, value);
      if (!piece) return fail(piece.error());
      return whole = visit(*piece);
    };
    return records(range, pages, parser, parse).and_then([&] {
      return whole ? parser.finish_partition() : Result<void>{};
    });
  }

 private:
  std::unique_ptr<Snapshot> snapshot_;
  ShardId shard_;
  std::string prefix_;
};

KeyRange with_tag(char tag) { return {make_key(tag), make_key(static_cast<char>(tag + 1))}; }

Result<StoredName> fetch_name(Shelf& shelf, const std::string& name) {
  StoredName stored{name};
  const auto take = [&stored](checkpoint::Piece& piece) {
    stored.entry = std::get<CatalogEntry>(std::move(piece));
    return false;
  };
  return shelf.pieces(checkpoint::only(checkpoint::catalog_entry_key(name)), Parser::Pages::read, take)
      .map([&] { return std::move(stored); });
}

Result<StoredReply> fetch_reply(Shelf& shelf, ShardId shard, const ColdReply& wanted) {
  auto found = checkpoint::parse_cold_reply(shard, wanted, {});
  const auto take = [&](std::string_view /*key*/, std::string_view value) -> Result<bool> {
    found = checkpoint::parse_cold_reply(shard, wanted, value);
    return false;
  };
  const KeyRange page = checkpoint::only(checkpoint::page_key(wanted.partition, {wanted.page, wanted.slot}));
  if (Result<void> read = shelf.records(page, Parser::Pages::read, Parser{shard}, take); !read)
    return fail(read.error());
  return found.map([&wanted](const auto& reply) { return StoredReply{wanted, reply}; });
}

// Sums up the size of a filter's partitions, and builds them for as long as that is within `room_bytes`.
class FilterBuilder {
 public:
  FilterBuilder(FilterId id, std::uint64_t room_bytes, const std::function<bool(PartitionId)>& doomed,
                ReplyIndex* index)
      : stored_{id}, room_bytes_(room_bytes), doomed_(doomed), index_(index) {}

  [[nodiscard]] std::uint64_t size_of(const Header& header) const {
    return doomed_ && doomed_(header.id) ? 0 : header.bytes();
  }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::vector<std::string>& dead_pages() { return stored_.dead_pages; }

  bool take(checkpoint::Piece& piece) {
    if (auto* header = std::get_if<Header>(&piece)) return begin_partition(std::move(*header));
    if (const auto* bits = std::get_if<checkpoint::Bits>(&piece)) {
      const bool restored = last().state->restore_page(bits->id, std::as_bytes(std::span{bits->bytes}));
      INVARIANT(restored || last().is_stand_in());
    } else if (auto* replies = std::get_if<checkpoint::PageOfReplies>(&piece)) {
      if (!last().is_stand_in()) restore(*replies);
    } else {
      replies_.merge(std::get<checkpoint::PartitionReplies>(piece).replies);
    }
    return true;
  }

  [[nodiscard]] StoredFilter finish() && {
    end_partition();
    return std::move(stored_);
  }

 private:
  Partition& last() { return stored_.partitions.rbegin()->second; }

  bool begin_partition(Header header) {
    end_partition();
    const std::uint64_t size = size_of(header);
    bytes_ += size;
    if (bytes_ > room_bytes_) return false;
    Partition& partition = stored_.partitions[header.id];
    partition.generation = header.generation;
    partition.goal = header.goal;
    partition.set_rotation_due(header.rotation_due);
    partition.position = header.version.position;
    if (size > 0) partition.state = header.goal.kind().make_state(header.layers);
    stored_.headers.push_back(std::move(header));
    return true;
  }

  void restore(checkpoint::PageOfReplies& stored) {
    INVARIANT(index_ != nullptr);
    last().change_replies([&](PagedReplies& replies) {
      replies.restore(stored.ref.id, stored.ref.slot, stored.ref.checksum, std::move(stored.page), *index_);
    });
  }

  void end_partition() {
    if (!replies_.empty()) last().set_replies(ReplyMemory{std::exchange(replies_, {})});
  }

  StoredFilter stored_;
  ReplyMemory::Replies replies_;  // of the last partition
  std::uint64_t bytes_ = 0;
  std::uint64_t room_bytes_;
  const std::function<bool(PartitionId)>& doomed_;
  ReplyIndex* index_;
};

Result<StoredPage> list_stored(Shelf& shelf, const request::List& list) {
  StoredPage page;
  KeyRange range = with_tag(checkpoint::catalog_entry_tag);
  range.first = checkpoint::catalog_entry_key(list.after < list.prefix ? list.prefix : list.after + '\0');
  const auto take = [&](checkpoint::Piece& piece) {
    auto& listing = std::get<CatalogEntry>(piece);
    if (!listing.descriptor.name.starts_with(list.prefix)) return false;
    page.more = page.entries.size() == list.limit;
    if (!page.more) page.entries.push_back(std::move(listing));
    return !page.more;
  };
  return shelf.pieces(range, Parser::Pages::read, take).map([&page] { return std::move(page); });
}

// Listings lie in the order of their names, so this passes over all of them.
Result<StoredPage> scan_stored(Shelf& shelf, ShardId shard, const request::Scan& scan) {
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
  if (Result<void> read =
          shelf.records(with_tag(checkpoint::catalog_entry_tag), Parser::Pages::read, Parser{shard}, take);
      !read) {
    return fail(read.error());
  }
  for (const auto& [rank, record] : lowest) {
    Result<checkpoint::Piece> piece = Parser{shard}.parse(record.key, record.value);
    if (!piece) return fail(piece.error());
    page.entries.push_back(std::get<CatalogEntry>(*std::move(piece)));
  }
  return page;
}

}  // namespace

Result<Fetch> fetch(Database& pages, ShardId shard, const job::ReadSubjects& job,
                    const std::function<bool(PartitionId)>& doomed) {
  Shelf shelf{pages, shard};
  const filter::ZeroedMemory::Borrowing borrowing{job.lender};
  Fetch fetched;
  std::uint64_t bytes = 0;
  for (const CacheKey& subject : job.subjects) {
    if (bytes > job.room_bytes) break;
    if (const auto* name = std::get_if<std::string>(&subject)) {
      Result<StoredName> stored = fetch_name(shelf, *name);
      if (!stored) return fail(stored.error());
      fetched.found.emplace_back(*std::move(stored));
      continue;
    }
    if (const auto* reply = std::get_if<ColdReply>(&subject)) {
      Result<StoredReply> stored = fetch_reply(shelf, shard, *reply);
      if (!stored) return fail(stored.error());
      fetched.found.emplace_back(*std::move(stored));
      continue;
    }
    const FilterId id = std::get<FilterId>(subject);
    const KeyRange keys = checkpoint::filter_keys(id);
    FilterBuilder builder{id, job.room_bytes, doomed, job.index};
    Result<void> read = shelf.pieces(
        keys, Parser::Pages::read, [&](auto& piece) { return builder.take(piece); }, &builder.dead_pages());
    if (!read) return fail(read.error());
    if (builder.bytes() <= job.room_bytes) {
      bytes += builder.bytes();
      fetched.found.emplace_back(std::move(builder).finish());
      continue;
    }
    LargeFilter large{id};
    read = shelf.pieces(keys, Parser::Pages::skipped, [&](const checkpoint::Piece& piece) {
      large.bytes += builder.size_of(large.headers.emplace_back(std::get<Header>(piece)));
      return true;
    });
    if (!read) return fail(read.error());
    fetched.found.emplace_back(std::move(large));
  }
  return fetched;
}

Result<StoredPage> browse(Database& pages, ShardId shard, const job::ReadCatalog& job) {
  Shelf shelf{pages, shard};
  if (const auto* list = std::get_if<request::List>(&job.page)) return list_stored(shelf, *list);
  return scan_stored(shelf, shard, std::get<request::Scan>(job.page));
}

Result<Schedule> survey(Database& pages, ShardId shard, const job::ReadSchedule& job) {
  Schedule schedule{job.capacity};
  const auto take = [&](const checkpoint::Piece& piece) {
    if (auto item = checkpoint::timer_of(piece); item && *item >= job.from) schedule.add(*std::move(item));
    return true;
  };
  return Shelf{pages, shard}.pieces({}, Parser::Pages::skipped, take).map([&schedule] {
    return std::move(schedule);
  });
}

Result<void> read_outline(Database& pages, ShardId shard,
                          const std::function<Result<void>(const Record&)>& visit) {
  Record record;
  return Shelf{pages, shard}.records({}, Parser::Pages::skipped, Parser{shard},
                                     [&](std::string_view key, std::string_view value) {
                                       record.key = key;
                                       record.value = value;
                                       return visit(record).map([] { return true; });
                                     });
}

}  // namespace bloomery::node
