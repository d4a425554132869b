#include "router/service/usage/template_meters.hpp"

#include "common/base/count_bytes.hpp"
#include "common/metrics/families.hpp"

namespace bloomery {
namespace {

constexpr Duration longest_wait_of_a_scrape = 200ms;

}  // namespace

TemplateCounters::TemplateCounters(std::string_view prefix)
    : checks_(metrics::template_checks, {{"template", prefix}}),
      hits_(metrics::template_hits, {{"template", prefix}}),
      adds_(metrics::template_adds, {{"template", prefix}}),
      made_(metrics::template_filters_made, {{"template", prefix}}) {}

// A check is answered whole or not at all.
void TemplateCounters::count_checks(std::span<const filter::Answer> answers) {
  if (answers.empty() || answers.front() == filter::Answer::unsettled) return;
  checks_.add(answers.size());
  hits_.add(count_bytes(answers, [](filter::Answer one) { return one == filter::Answer::yes; }));
}

void TemplateCounters::count_adds(std::span<const filter::Answer> answers) {
  adds_.add(count_bytes(answers, [](filter::Answer one) { return one != filter::Answer::unsettled; }));
}

struct TemplateMeters::Survey {
  TemplateSet templates;
  TemplateGauges::Totals totals;
};

void TemplateMeters::on_tick() {
  if (std::exchange(in_use_, false)) known_ = &templates_.recent();
  if (scrape_ && shards_.clock().now() >= scrape_by_) std::exchange(scrape_, {})();
}

void TemplateMeters::count_made(std::string_view name) {
  if (const auto* fitting = gauges_ ? templates_.recent().match(name) : nullptr)
    counters_for(fitting->first).count_made();
}

void TemplateMeters::match(const KnownFilter& filter) {
  const auto* fitting = is_hidden(filter.name) ? nullptr : known_->match(filter.name);
  filter.templates_version = known_->version;
  filter.template_counters = fitting != nullptr ? &counters_for(fitting->first) : nullptr;
}

TemplateCounters& TemplateMeters::counters_for(const std::string& prefix) {
  return counters_.try_emplace(prefix, prefix).first->second;
}

void TemplateMeters::before_scrape(std::function<void()> done) {
  const ClusterView& view = shards_.view();
  const Instant now = shards_.clock().now();
  if (!gauges_ || !view.founded() || view.version == oldest_version || !gauges_->claim(now)) return done();
  scrape_ = std::move(done);
  scrape_by_ = now + longest_wait_of_a_scrape;
  templates_.read(shards_.context(Access::full()), [this](const Result<const TemplateSet*>& templates) {
    if (!templates) return end_survey({});
    const auto survey = std::make_shared<Survey>(Survey{**templates});
    for (const auto& [prefix, settings] : survey->templates.all) {
      survey->totals.try_emplace(prefix);
      static_cast<void>(counters_for(prefix));
    }
    walk_from(survey, survey->totals.begin());
  });
}

// One walk serves a prefix and all that lie within it, which follow it directly.
void TemplateMeters::walk_from(const std::shared_ptr<Survey>& survey, TemplateGauges::Totals::iterator next) {
  if (next == survey->totals.end()) return end_survey(survey->totals);
  const std::string& prefix = next->first;
  while (next != survey->totals.end() && next->first.starts_with(prefix)) ++next;
  const auto visit = [survey](const Description& filter) {
    if (const auto* fitting = survey->templates.match(filter.descriptor.name))
      survey->totals.at(fitting->first).include(filter);
  };
  usage_.walk(prefix, shards_.context(Access::full()), visit,
              [this, survey, next](const Result<void>& walked) {
                walked ? walk_from(survey, next) : end_survey({});
              });
}

void TemplateMeters::end_survey(const TemplateGauges::Totals& totals) {
  gauges_->show(totals, shards_.clock().now());
  if (scrape_) std::exchange(scrape_, {})();
}

}  // namespace bloomery
