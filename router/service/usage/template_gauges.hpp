#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "common/metrics/metrics.hpp"
#include "router/service/usage/usage_requests.hpp"

namespace bloomery {

// Each template's totals, as the process last found them. Its loops share one, and take turns to renew it.
class TemplateGauges {
 public:
  using Totals = std::map<std::string, Usage, std::less<>>;  // by prefix

  // Whether the caller is to find the totals anew. It must then show() them, or none if it fails.
  [[nodiscard]] bool claim(Instant now);
  void show(const Totals& totals, Instant now);

 private:
  std::mutex mutex_;
  Instant claimed_at_;
  Instant due_at_ = Instant::min();
  std::vector<metrics::Gauge> gauges_;
};

}  // namespace bloomery
