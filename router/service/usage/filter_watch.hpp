#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "common/metrics/families.hpp"
#include "router/service/usage/usage_requests.hpp"

namespace bloomery {

// The metrics that name the filters which need a person. A process has one. It looks at the filters only
// after a scrape, so it costs nothing where nobody reads them.
class FilterWatch {
 public:
  FilterWatch();

  // Always from the same loop. Both arguments must outlive the replies that it waits for.
  void on_tick(ShardCalls& shards, UsageRequests& usage);

 private:
  double on_scrape();

  std::atomic<bool> scraped_ = false;
  Instant rests_until_;
  std::vector<metrics::Gauge> named_;
  metrics::Gauge over_error_rate_{metrics::filters_over_error_rate};
  std::atomic<std::uint64_t> nearly_full_ = 0;
  metrics::Probe probe_{metrics::filters_nearly_full, [this] { return on_scrape(); }};
};

}  // namespace bloomery
