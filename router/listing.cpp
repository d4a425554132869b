#include "router/listing.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>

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

template <class Item, class Key>
void merge_into(std::vector<Item>& items, std::vector<Item> more, Key key) {
  const auto middle =
      items.insert(items.end(), std::move_iterator{more.begin()}, std::move_iterator{more.end()});
  std::ranges::inplace_merge(items, middle, {}, key);
}

}  // namespace

void list_filters(ShardClient& client, std::uint32_t shards, request::List page, Instant give_up_at,
                  Done<FilterPage> done) {
  const std::uint32_t limit = page.limit++;  // one more shows whether another page follows
  const auto fold = [limit](FilterPage& total, response::Filters part) {
    merge_into(total.filters, std::move(part.descriptors), &Descriptor::name);
    if (total.filters.size() <= limit) return;
    total.filters.resize(limit);
    total.more = true;
  };
  ask_every_shard<response::Filters>(client, shards, page, give_up_at, std::move(done), fold);
}

void scan_names(ShardClient& client, std::uint32_t shards, request::Scan scan, Instant give_up_at,
                Done<NamePage> done) {
  const auto fold = [limit = scan.limit](NamePage& total, response::Names part) {
    const auto rank = [](const std::string& name) { return scan_rank(name); };
    merge_into(total.names, std::move(part.names), rank);
    if (total.names.size() < limit) return;
    total.next = rank(total.names[limit - 1]) + 1;
    total.names.erase(std::ranges::lower_bound(total.names, total.next, {}, rank), total.names.end());
  };
  ask_every_shard<response::Names>(client, shards, scan, give_up_at, std::move(done), fold);
}

void count_filters(ShardClient& client, std::uint32_t shards, Instant give_up_at, Done<std::uint64_t> done) {
  const auto fold = [](std::uint64_t& total, const response::Names& part) { total += part.filters; };
  ask_every_shard<response::Names>(client, shards, request::Scan{}, give_up_at, std::move(done), fold);
}

}  // namespace bloomery
