#include "router/service/usage/template_gauges.hpp"

#include <algorithm>

#include "common/metrics/families.hpp"

namespace bloomery {
namespace {

// However many filters there are, and however often it is scraped, a process spends 2% of its time on them.
constexpr int pause_per_walk_time = 50;
constexpr Duration least_between_walks = 1s;

}  // namespace

bool TemplateGauges::claim(Instant now) {
  const std::scoped_lock lock{mutex_};
  if (now < due_at_) return false;
  claimed_at_ = now;
  due_at_ = Instant::max();
  return true;
}

void TemplateGauges::show(const Totals& totals, Instant now) {
  const std::scoped_lock lock{mutex_};
  const Duration pause = totals.empty() ? Duration{} : pause_per_walk_time * (now - claimed_at_);
  due_at_ = now + std::max(least_between_walks, pause);
  std::vector<metrics::Gauge> fresh;
  for (const auto& [prefix, usage] : totals) {
    const metrics::Labels labels{{"template", prefix}};
    fresh.emplace_back(metrics::template_filters, labels).set(usage.filters);
    fresh.emplace_back(metrics::template_keys, labels).set(usage.count);
    fresh.emplace_back(metrics::template_bytes, labels).set(usage.bytes);
  }
  gauges_ = std::move(fresh);
}

}  // namespace bloomery
