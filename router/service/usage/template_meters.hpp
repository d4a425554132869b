#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "router/service/catalog/templates.hpp"
#include "router/service/usage/template_gauges.hpp"

namespace bloomery {

// What one loop has done for the filters of one template.
class TemplateCounters {
 public:
  explicit TemplateCounters(std::string_view prefix);

  // Neither counts the keys that are unsettled.
  void count_checks(std::span<const filter::Answer> answers);
  void count_adds(std::span<const filter::Answer> answers);
  void count_made() { made_.add(); }

 private:
  metrics::Counter checks_;
  metrics::Counter hits_;
  metrics::Counter adds_;
  metrics::Counter made_;
};

// The metrics of templates. A filter counts for the longest prefix that fits its name, however it was made.
class TemplateMeters {
 public:
  // With no `gauges`, it counts nothing and asks no shard.
  TemplateMeters(ShardCalls& shards, Templates& templates, UsageRequests& usage,
                 std::shared_ptr<TemplateGauges> gauges)
      : shards_(shards), templates_(templates), usage_(usage), gauges_(std::move(gauges)) {}

  void on_tick();

  // Null if no template fits. They last as long as this does.
  [[nodiscard]] TemplateCounters* counters_of(const KnownFilter& filter) {
    if (!gauges_) return nullptr;
    if (known_ == nullptr) known_ = &templates_.recent();
    in_use_ = true;
    if (filter.templates_version != known_->version) match(filter);
    return filter.template_counters;
  }

  void count_made(std::string_view name);

  // Finds the totals anew if that is due. Calls `done` then, but soon in any case.
  void before_scrape(std::function<void()> done);

 private:
  struct Survey;

  void match(const KnownFilter& filter);
  [[nodiscard]] TemplateCounters& counters_for(const std::string& prefix);
  void walk_from(const std::shared_ptr<Survey>& survey, TemplateGauges::Totals::iterator next);
  void end_survey(const TemplateGauges::Totals& totals);

  ShardCalls& shards_;
  Templates& templates_;
  UsageRequests& usage_;
  std::shared_ptr<TemplateGauges> gauges_;
  const TemplateSet* known_ = nullptr;  // which `templates_` keeps up to date
  bool in_use_ = false;                 // since the last tick
  std::map<std::string, TemplateCounters> counters_;
  std::function<void()> scrape_;
  Instant scrape_by_;
};

}  // namespace bloomery
