#include "router/service/usage/filter_watch.hpp"

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>

namespace bloomery {
namespace {

constexpr std::size_t most_named = 10;
constexpr int rest_per_look = 50;
constexpr Duration shortest_rest = 1s;
constexpr Duration rest_after_failure = 30s;
constexpr Duration recent_add = 24h;

struct WorstFilters {
  std::uint64_t all = 0;
  std::set<std::pair<double, std::string>> named;

  void include(const Description& filter, double figure) {
    ++all;
    named.emplace(figure, filter.descriptor.name);
    if (named.size() > most_named) named.erase(named.begin());
  }

  void show(const metrics::Family& family, std::vector<metrics::Gauge>& gauges) const {
    for (const auto& [figure, name] : named)
      gauges.emplace_back(family, metrics::Labels{{"filter", name}}).set(figure);
  }
};

struct FilterFindings {
  UnixTime now;
  WorstFilters full;
  WorstFilters erring;

  void include(const Description& filter) {
    // A list that was loaded to its capacity, and is only read, is as it should be.
    const bool takes_adds = !filter.descriptor.only_loaded && filter.last_add_at > now - recent_add;
    if (takes_adds && filter.fullness >= filter::nearly_full) full.include(filter, filter.fullness);
    if (const double ratio = filter.estimated_error_rate / filter.stated_error_rate(); ratio > 1)
      erring.include(filter, ratio);
  }
};

}  // namespace

// A family is listed from its first instrument on, also while it has no series.
FilterWatch::FilterWatch() {
  const metrics::Gauge fullness{metrics::filter_fullness};
  const metrics::Gauge ratio{metrics::filter_error_rate_ratio};
}

double FilterWatch::on_scrape() {
  scraped_ = true;
  return static_cast<double>(nearly_full_);
}

void FilterWatch::on_tick(ShardCalls& shards, UsageRequests& usage) {
  const Clock& clock = shards.clock();
  const Instant began = clock.now();
  if (began < rests_until_ || !scraped_.exchange(false)) return;
  rests_until_ = Instant::max();
  const auto found = std::make_shared<FilterFindings>(FilterFindings{clock.unix_time()});
  const auto on_walked = [this, &clock, began, found](const Result<void>& walked) {
    const Instant now = clock.now();
    rests_until_ = now + (walked ? std::max<Duration>(shortest_rest, rest_per_look * (now - began))
                                 : rest_after_failure);
    if (!walked) return;
    // The new gauges come before the old ones go, so that no scrape misses a filter.
    std::vector<metrics::Gauge> gauges;
    found->full.show(metrics::filter_fullness, gauges);
    found->erring.show(metrics::filter_error_rate_ratio, gauges);
    named_ = std::move(gauges);
    nearly_full_ = found->full.all;
    over_error_rate_.set(found->erring.all);
  };
  usage.walk(
      "", shards.context(Access::full()), [found](const Description& filter) { found->include(filter); },
      on_walked);
}

}  // namespace bloomery
