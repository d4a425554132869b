#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/metrics/families.hpp"

namespace bloomery::http {

// The figures of one route on one loop. A series appears with its first request.
class Meter {
 public:
  // Both are literals.
  Meter(std::string_view method, std::string_view route) : method_(method), route_(route) {}

  void count(unsigned status) {
    auto found = std::ranges::find(by_status_, status, &Tally::first);
    if (found == by_status_.end()) {
      const std::string digits = std::to_string(status);
      const metrics::Labels labels{{"method", method_}, {"route", route_}, {"status", digits}};
      found = by_status_.emplace(found, status, metrics::Counter{metrics::http_requests, labels});
    }
    found->second.add();
  }

  void time(Duration elapsed) {
    if (!durations_) {
      durations_.emplace(metrics::http_duration, metrics::Labels{{"method", method_}, {"route", route_}});
    }
    durations_->observe(elapsed);
  }

 private:
  using Tally = std::pair<unsigned, metrics::Counter>;

  std::string_view method_;
  std::string_view route_;
  std::vector<Tally> by_status_;
  std::optional<metrics::Histogram> durations_;
};

}  // namespace bloomery::http
