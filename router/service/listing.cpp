#include "router/service/listing.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/cluster/client/expect_response.hpp"

namespace bloomery {
namespace {

// Calls `fold(total, part)` with each shard's response.
template <class Part, class Total, class Fold>
void ask_every_shard(ShardClient& client, std::uint32_t shards, const Request& request, Instant give_up_at,
                     Done<Total> done, Fold fold) {
  struct Tally {
    Total total;
    std::uint32_t awaited = 0;  // 0 once it is called back
    Done<Total> done;
  };
  const auto tally = std::make_shared<Tally>(Tally{{}, shards, std::move(done)});
  const auto on_response = [tally, fold](Response response) {
    if (tally->awaited == 0) return;
    Result<Part> part = expect_response<Part>(std::move(response));
    if (!part) {
      tally->awaited = 0;
      return tally->done(fail(part.error()));
    }
    fold(tally->total, *std::move(part));
    if (--tally->awaited == 0) tally->done(std::move(tally->total));
  };
  for (ShardId shard = 0; shard < shards; ++shard) {
    client.call(shard, request, std::nullopt, give_up_at, on_response);
  }
}

// What the shards gave, each having been asked for only some of a page.
struct Shares {
  FilterPage page;
  std::optional<std::string> whole_through;  // set if some shard may have more names after this one
};

void list_in_shares(ShardClient& client, std::uint32_t shards, const request::List& page, std::uint32_t share,
                    Instant give_up_at, Done<FilterPage> done) {
  const auto fold = [limit = page.limit, share](Shares& total, response::Filters part) {
    std::vector<Descriptor>& more = part.descriptors;
    if (more.size() >= share && (!total.whole_through || more.back().name < total.whole_through)) {
      total.whole_through = more.back().name;
    }
    std::vector<Descriptor>& filters = total.page.filters;
    const auto middle =
        filters.insert(filters.end(), std::move_iterator{more.begin()}, std::move_iterator{more.end()});
    std::ranges::inplace_merge(filters, middle, {}, &Descriptor::name);
    if (filters.size() <= limit) return;
    filters.resize(limit);
    total.page.more = true;
  };
  const auto finish = [=, &client, done = std::move(done)](Result<Shares> total) {
    if (!total) return done(fail(total.error()));
    auto& [found, whole_through] = *total;
    if (share > page.limit || !whole_through || (found.more && found.filters.back().name <= whole_through)) {
      return done(std::move(found));
    }
    list_in_shares(client, shards, page, page.limit + 1, give_up_at, done);
  };
  ask_every_shard<response::Filters, Shares>(client, shards, request::List{page.prefix, page.after, share},
                                             give_up_at, finish, fold);
}

// A cursor is a shard and a rank in it. A shard with cold names passes over all of them for each page, so
// each page asks as few shards as it can.
void scan_on(ShardClient& client, std::uint32_t shards, request::Scan scan, std::vector<std::string> names,
             Instant give_up_at, Done<NamePage> done) {
  const std::uint64_t shard = scan.from >> scan_rank_bits;
  if (shard >= shards) return done(NamePage{std::move(names), 0});
  const std::uint64_t shard_start = shard << scan_rank_bits;
  const request::Scan rest{scan.from - shard_start, scan.limit - static_cast<std::uint32_t>(names.size())};
  auto on_response = [=, &client, names = std::move(names),
                      done = std::move(done)](Response response) mutable {
    Result<response::Names> part = expect_response<response::Names>(std::move(response));
    if (!part) return done(fail(part.error()));
    std::ranges::move(part->names, std::back_inserter(names));
    if (names.size() < scan.limit) {
      return scan_on(client, shards, {(shard + 1) << scan_rank_bits, scan.limit}, std::move(names),
                     give_up_at, std::move(done));
    }
    const std::uint64_t next = shard_start + scan_rank(names.back()) + 1;
    done(NamePage{std::move(names), next});
  };
  client.call(static_cast<ShardId>(shard), rest, std::nullopt, give_up_at, std::move(on_response));
}

}  // namespace

void list_filters(ShardClient& client, std::uint32_t shards, const request::List& page, Instant give_up_at,
                  Done<FilterPage> done) {
  // Names spread evenly, so a shard seldom has more of a page than this. One more than a page shows whether
  // another follows.
  const std::uint32_t share = std::min(2 * page.limit / shards + 8, page.limit + 1);
  list_in_shares(client, shards, page, share, give_up_at, std::move(done));
}

void scan_names(ShardClient& client, std::uint32_t shards, request::Scan scan, Instant give_up_at,
                Done<NamePage> done) {
  scan_on(client, shards, scan, {}, give_up_at, std::move(done));
}

void count_filters(ShardClient& client, std::uint32_t shards, Instant give_up_at, Done<std::uint64_t> done) {
  const auto fold = [](std::uint64_t& total, const response::Names& part) { total += part.filters; };
  ask_every_shard<response::Names>(client, shards, request::Scan{}, give_up_at, std::move(done), fold);
}

}  // namespace bloomery
