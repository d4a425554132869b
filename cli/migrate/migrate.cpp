#include "cli/migrate/migrate.hpp"

#include <fmt/format.h>

#include <deque>

#include "cli/client/progress.hpp"
#include "cli/migrate/destination.hpp"
#include "cli/migrate/redis/keyspace.hpp"
#include "router/service/catalog/names.hpp"

namespace bloomery::migrate {
namespace {

// Of the names that are listed before their filters are taken, in name order.
constexpr std::size_t listed_bytes = 16 * limits::mib;

// Of the small filters that are read in one pipeline, and imported in one request.
constexpr std::uint64_t bytes_together = 8 * limits::mib;
constexpr std::size_t filters_together = limits::page_filters;

// Of a filter that is replaced while it is read.
constexpr int most_reads = 3;

// Goes through the source's keys, server by server, and accounts for each in the summary.
class Migration {
 public:
  explicit Migration(const MigrateCommand& command) : command_(command), destination_(command) {}

  Result<Outcome> run() {
    RedisLink& given = servers_.emplace_back(command_, command_.source.address);
    const Result<std::vector<Address>> primaries = cluster_primaries(given);
    if (!primaries) return fail(primaries.error());
    if (const Result<void> opened = destination_.open(); !opened) return fail(opened.error());
    const bool is_cluster = !primaries->empty();
    if (is_cluster) servers_.clear();
    for (const Address& primary : *primaries) servers_.emplace_back(command_, primary);

    const std::vector<SlotClaim> claims = is_cluster ? slot_claims() : std::vector<SlotClaim>{};
    progress_.emplace("migrating", count_keys());
    for (RedisLink& server : servers_) take_keys(server);
    progress_.reset();
    if (is_cluster) check_slots(claims);
    if (!command_.source.database && !stopped_) check_other_databases();
    return summary_.outcome();
  }

 private:
  // Only for the progress bar.
  std::optional<std::uint64_t> count_keys() {
    if (!command_.match.empty()) return std::nullopt;
    std::uint64_t keys = 0;
    for (RedisLink& server : servers_) keys += static_cast<std::uint64_t>(server.ask({"DBSIZE"}).number);
    return keys;
  }

  void take_keys(RedisLink& server) {
    KeyScan scan{server, command_.match};
    for (bool listing = true; listing && !stopped_;) {
      std::vector<std::string> names;
      listing = list_filters(scan, names);
      std::ranges::sort(names);
      names.erase(std::unique(names.begin(), names.end()), names.end());
      for (std::size_t at = 0; at < names.size() && !stopped_; at += filters_together) {
        take_filters(server, std::span{names}.subspan(at, std::min(filters_together, names.size() - at)));
        if (progress_) progress_->advance_to_filter(summary_.visited());
      }
    }
  }

  // Whether there may be more.
  bool list_filters(KeyScan& scan, std::vector<std::string>& names) {
    for (std::size_t bytes = 0; bytes < listed_bytes && !scan.ended();) {
      Result<std::vector<SourceKey>> keys = scan.next();
      if (!keys) {
        summary_.note_gap(fmt::format("Not every key could be listed: {}.", keys.error().message));
        return false;
      }
      for (SourceKey& key : *keys) {
        if (admit(key)) bytes += sizeof(std::string) + names.emplace_back(std::move(key.name)).size();
      }
      if (progress_) progress_->advance_to_filter(summary_.visited());
    }
    return !scan.ended();
  }

  // Notes a key that is not to be read.
  bool admit(const SourceKey& key) {
    if (!key.type) {
      summary_.note(key.name, fail(key.type.error()));
    } else if (const std::optional<std::string_view> obstacle = key.obstacle()) {
      summary_.note(key.name, fail(ErrorCode::incompatible, "{}", *obstacle));
    } else if (!key.is_redisbloom()) {
      key.type == "none" ? summary_.note_gone() : summary_.note_other_type();
    } else if (const Result<void> allowed = check_name(key.name); !allowed) {
      summary_.note(key.name, fail(allowed.error()));
    } else {
      return true;
    }
    return false;
  }

  void take_filters(RedisLink& server, std::span<const std::string> names) {
    std::vector<Result<Dump>> dumps = Dump::open(server, names);
    std::vector<Dump> small;
    std::uint64_t small_bytes = 0;
    for (std::size_t at = 0; at < dumps.size() && !stopped_; ++at) {
      if (failed_with(dumps[at], ErrorCode::filter_not_found)) {
        summary_.note_gone();
      } else if (!dumps[at]) {
        summary_.note(names[at], fail(dumps[at].error()));
      } else if (const std::uint64_t bytes = dumps[at]->header().bytes();
                 bytes > limits::small_filter_bytes) {
        take_streamed(*std::move(dumps[at]));
      } else {
        small.push_back(*std::move(dumps[at]));
        small_bytes += bytes;
      }
      if (small_bytes < bytes_together && at + 1 < dumps.size()) continue;
      take_small(server, std::exchange(small, {}));
      small_bytes = 0;
    }
  }

  void take_small(RedisLink& server, std::vector<Dump> dumps) {
    if (stopped_) return;
    Dump::read_whole(server, dumps);
    const auto changing = std::ranges::partition(dumps, &Dump::is_whole);
    const std::span<Dump> whole{dumps.begin(), changing.begin()};
    const std::vector<Result<Fate>> fates = destination_.take_together(whole);
    for (std::size_t at = 0; at < whole.size(); ++at) summary_.note(whole[at].name(), fates[at]);
    if (std::ranges::any_of(fates,
                            [](const auto& fate) { return failed_with(fate, ErrorCode::unavailable); }))
      check_router();
    for (Dump& dump : changing) take_streamed(std::move(dump));
  }

  void take_streamed(Dump dump) {
    if (stopped_) return;
    Result<Fate> fate;
    for (int reads = 0; reads == 0 || (dump.was_replaced() && reads < most_reads); ++reads)
      fate = dump.begin().and_then([&] { return destination_.take_streamed(dump); });
    // Bloomery's filter may be the one that has gone.
    if (failed_with(fate, ErrorCode::filter_not_found) &&
        failed_with(dump.begin(), ErrorCode::filter_not_found))
      return summary_.note_gone();
    summary_.note(dump.name(), fate);
    if (failed_with(fate, ErrorCode::unavailable)) check_router();
  }

  void check_router() {
    const Result<void> alive = destination_.check_router();
    if (alive) return;
    stopped_ = true;
    summary_.note_gap(fmt::format("The run stopped before its end: {}.", alive.error().message));
  }

  std::vector<SlotClaim> slot_claims() {
    std::vector<SlotClaim> claims;
    for (RedisLink& server : servers_) {
      const Result<SlotClaim> claim = slot_claim(server);
      if (claim) {
        claims.push_back(*claim);
      } else {
        summary_.note_gap(fmt::format("A node's slots are unknown: {}.", claim.error().message));
      }
    }
    return claims;
  }

  // A key that moves to a node which has been scanned is in no node's list.
  void check_slots(const std::vector<SlotClaim>& before) {
    const std::vector<SlotClaim> after = slot_claims();
    if (before.size() < servers_.size() || after.size() < servers_.size()) return;
    SlotClaim all;
    for (const SlotClaim& claim : before) all.slots |= claim.slots;
    if (before != after || std::ranges::any_of(before, &SlotClaim::has_open_slot)) {
      summary_.note_gap(
          "Slots were moving between the cluster's nodes, so filters may have been missed. "
          "Run this again when that is over.");
    } else if (!all.slots.all()) {
      summary_.note_gap(fmt::format(
          "The cluster's primaries have only {} of the {} slots, so filters may have been missed.",
          all.slots.count(), all.slots.size()));
    }
  }

  void check_other_databases() {
    constexpr std::string_view advice = "End the URL in /NUMBER to take one database alone.";
    for (RedisLink& server : servers_) {
      if (server.failure()) continue;
      const Result<std::vector<std::uint32_t>> others = other_databases_with_filters(server, command_.match);
      if (!others) {
        summary_.note_gap(
            fmt::format("Other databases than 0 may have filters: {}. {}", others.error().message, advice));
      } else if (!others->empty()) {
        summary_.note_gap(fmt::format("Only database 0 was read, and these have filters too: {}. {}",
                                      fmt::join(*others, ", "), advice));
      }
    }
  }

  const MigrateCommand& command_;
  std::deque<RedisLink> servers_;
  Destination destination_;
  Summary summary_;
  std::optional<Progress> progress_;
  bool stopped_ = false;  // as Bloomery cannot be reached
};

}  // namespace
}  // namespace bloomery::migrate

namespace bloomery {

int run(const MigrateCommand& command) {
  survive_failed_writes();
  return report_outcome(command, stdout, [&] { return migrate::Migration{command}.run(); });
}

}  // namespace bloomery
