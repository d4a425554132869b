#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "bench/client/report.hpp"
#include "bench/client/units.hpp"

namespace bloomery::bench {
namespace {

constexpr std::string_view page_head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<title>Bloomery bench</title>
<style>
:root{color-scheme:light dark;--page:#f6f5f1;--card:#fff;--ink:#1d2228;--soft:#66707b;--rule:#e5e4de;
  --blue:#2563c9;--amber:#d9820b;--violet:#9a7bd1;--good:#177a4b;--bad:#cf2e3b}
@media(prefers-color-scheme:dark){:root{--page:#14171b;--card:#1d2127;--ink:#e8eaed;--soft:#98a2ad;
  --rule:#30363e;--blue:#6aa3ff;--amber:#f0a742;--violet:#a58ae0;--good:#4cc88a;--bad:#ff6b76}}
body{margin:0 auto;padding:32px 20px;max-width:1000px;background:var(--page);color:var(--ink);
  font:15px/1.5 system-ui,sans-serif;font-variant-numeric:tabular-nums;overflow-wrap:anywhere}
h1{margin:0;font-size:26px}h2{margin:0 auto 0 0;font-size:16px}p{margin:4px 0 20px;color:var(--soft)}
section,.tiles div{background:var(--card);border:1px solid var(--rule);border-radius:10px;padding:14px 18px}
section{margin-top:14px;overflow-x:auto}header{display:flex;flex-wrap:wrap;gap:4px 18px;margin-bottom:6px}
header span::before{content:"";display:inline-block;width:10px;height:10px;margin-right:6px;border-radius:3px;
  background:var(--line)}header span{font-size:13px;color:var(--soft)}
.tiles{display:grid;grid-template-columns:repeat(auto-fit,minmax(140px,1fr));gap:12px;color:var(--soft);
  font-size:13px}.tiles b{display:block;font-size:24px;color:var(--line,var(--ink))}
.blue{--line:var(--blue)}.amber{--line:var(--amber)}.violet{--line:var(--violet)}
.good{--line:var(--good)}.bad{--line:var(--bad)}
svg{display:block;width:100%;min-width:600px}text{fill:var(--soft);font-size:12px}line{stroke:var(--rule)}
path{fill:none;stroke:var(--line);stroke-width:1.8;stroke-linejoin:round;stroke-linecap:round}
rect{fill:var(--bad)}.pause{opacity:.1}
table{width:100%;border-collapse:collapse}tr+tr{border-top:1px solid var(--rule)}td,th{padding:6px 8px}
th{color:var(--soft);font-weight:500;white-space:nowrap}.speed{text-align:right;white-space:nowrap}
th:first-child{text-align:left;width:9em}
</style>
<h1>Bloomery bench</h1>
)";

// The plot's edges within a chart of 960 by 250.
constexpr double left = 62;
constexpr double right = 940;
constexpr double top = 14;
constexpr double bottom = 222;

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_markup = std::string_view{"<>&\"'"}.find(letter) != text.npos;
    safe += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

// 1, 2 or 5 times a power of ten, and at least `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

struct Series {
  std::string_view name;
  std::string_view colour;
  std::function<std::optional<double>(const Sample&)> value;  // none leaves a gap
};

struct Axis {
  double lowest = 0;
  double step = 1;
  int steps = 1;
  std::function<std::string(double)> label;

  [[nodiscard]] double y(double value) const {
    return bottom - (bottom - top) * (value - lowest) / (step * steps);
  }
};

class Charts {
 public:
  explicit Charts(const Measurements& load) : load_(load), samples_(load.timeline) {
    // A sliver of time at the end makes a rate that means nothing.
    if (samples_.size() > 1 && samples_.back().length < samples_.front().length / 2) samples_.pop_back();
  }

  [[nodiscard]] std::string throughput() const {
    const auto rate_of = [](std::uint64_t Sample::* keys) {
      return [keys](const Sample& sample) { return per_second(sample.*keys, sample.length); };
    };
    std::vector<Series> series;
    if (load_.checks.keys > 0) series.push_back({"checks", "blue", rate_of(&Sample::checked_keys)});
    if (load_.adds.keys > 0) series.push_back({"adds", "amber", rate_of(&Sample::added_keys)});
    if (load_.removes.keys > 0) series.push_back({"removes", "violet", rate_of(&Sample::removed_keys)});
    const double highest = std::max(range_of(series).second, 1.0);
    const double step = round_step(highest / 5);
    return chart("Keys a second", series, {0, step, static_cast<int>(std::ceil(highest / step)), rounded});
  }

  [[nodiscard]] std::string latency() const {
    const auto log_of = [](Duration Sample::* time) {
      return [time](const Sample& sample) {
        return sample.*time > 0s ? std::optional{std::log10((sample.*time).count())} : std::nullopt;
      };
    };
    const std::vector<Series> series{{"max", "violet", log_of(&Sample::max)},
                                     {"p99", "amber", log_of(&Sample::p99)},
                                     {"p50", "blue", log_of(&Sample::p50)}};
    const auto [lowest, highest] = range_of(series);
    const auto label = [](double power) { return readable(Duration{std::llround(std::pow(10, power))}); };
    return chart("Latency, by when the reply came", series,
                 {std::floor(lowest), 1, static_cast<int>(highest - std::floor(lowest)) + 1, label});
  }

 private:
  [[nodiscard]] double x(Seconds time) const { return left + (right - left) * (time / load_.elapsed); }

  [[nodiscard]] std::pair<double, double> range_of(const std::vector<Series>& series) const {
    std::vector<double> values;
    for (const Series& one : series) {
      for (const Sample& sample : samples_) {
        if (const auto value = one.value(sample)) values.push_back(*value);
      }
    }
    if (values.empty()) return {};
    return {std::ranges::min(values), std::ranges::max(values)};
  }

  [[nodiscard]] std::string grid(const Axis& axis) const {
    std::string svg;
    for (int tick = 0; tick <= axis.steps; ++tick) {
      const double value = axis.lowest + tick * axis.step;
      svg += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2:.1f}" y2="{2:.1f}"/>)"
                         R"(<text x="{0}" y="{2:.1f}" dx="-8" dy="4" text-anchor="end">{3}</text>)",
                         left, right, axis.y(value), axis.label(value));
    }
    const Seconds step{round_step(Seconds{load_.elapsed}.count() / 12)};
    for (int tick = 0; tick * step <= load_.elapsed; ++tick) {
      svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g} s</text>)", x(tick * step),
                         bottom + 22, (tick * step).count());
    }
    return svg;
  }

  [[nodiscard]] bool shows_pause() const { return load_.longest_pause.length >= 250ms; }

  [[nodiscard]] std::string trouble() const {
    const auto band = [this](std::string_view style, Duration start, Duration length, double y, double height,
                             const std::string& title) {
      return fmt::format(R"(<rect class="{}" x="{:.1f}" width="{:.1f}" y="{}" height="{}">)"
                         "<title>{}</title></rect>",
                         style, x(start), std::max(2.0, x(length) - left), y, height, title);
    };
    std::string svg;
    const Pause& pause = load_.longest_pause;
    if (shows_pause()) {
      svg += band("pause", pause.start, pause.length, top, bottom - top, readable(pause.length));
      svg += fmt::format(R"(<text x="{:.1f}" y="10" text-anchor="middle">{} pause</text>)",
                         x(pause.start + pause.length / 2), readable(pause.length));
    }
    for (const Sample& sample : load_.timeline) {
      if (sample.errors == 0) continue;
      svg += band("errors", sample.start, sample.length, bottom + 2, 5, grouped(sample.errors) + " errors");
    }
    return svg;
  }

  [[nodiscard]] std::string line(const Series& series, const Axis& axis) const {
    std::string path;
    bool is_joined = false;
    for (const Sample& sample : samples_) {
      const std::optional<double> value = series.value(sample);
      // "h0" makes a dot of a point that stands alone.
      if (value) {
        path += fmt::format(fmt::runtime(is_joined ? "L{:.1f} {:.1f}" : "M{:.1f} {:.1f}h0"),
                            x(sample.start + sample.length / 2), axis.y(*value));
      }
      is_joined = value.has_value();
    }
    return fmt::format(R"(<path class="{}" d="{}"/>)", series.colour, path);
  }

  [[nodiscard]] std::string chart(std::string_view title, const std::vector<Series>& series,
                                  const Axis& axis) const {
    std::string legend;
    std::string svg = grid(axis) + trouble();
    for (const Series& one : series) {
      legend += fmt::format(R"(<span class="{}">{}</span>)", one.colour, one.name);
      svg += line(one, axis);
    }
    if (load_.errors > 0) legend += R"(<span class="bad">errors</span>)";
    return fmt::format(R"(<section><header><h2>{0}</h2>{1}</header>)"
                       R"(<svg viewBox="0 0 960 250" role="img" aria-label="{0}">{2}</svg></section>)"
                       "\n",
                       title, legend, svg);
  }

  const Measurements& load_;
  std::vector<Sample> samples_;
};

std::string tiles(const Report& report) {
  const auto tile = [](std::string_view label, const std::string& value, std::string_view colour = "") {
    return fmt::format(R"(<div>{}<b class="{}">{}</b></div>)", label, colour, value);
  };
  const Measurements& load = report.load;
  const std::optional<double> rate = report.false_positive_rate();
  const char* const unbroken = report.failures.empty() ? "good" : "";
  return R"(<div class="tiles">)" + tile("Keys a second", rounded(per_second(load.all.keys, load.elapsed))) +
         tile("Latency, p99", readable(load.all.latency.quantile(0.99))) +
         tile("Longest pause", readable(load.longest_pause.length)) +
         tile("False positives", rate ? fmt::format("{:.2g}%", 100 * *rate) : "unknown") +
         tile("Errors", grouped(load.errors), load.errors > 0 ? "bad" : "good") +
         tile("False negatives", grouped(report.false_negatives()),
              report.false_negatives() > 0 ? "bad" : unbroken) +
         "</div>\n";
}

std::string table(const std::vector<Row>& rows, std::string_view style) {
  std::string html = fmt::format(R"(<section><table class="{}">)", style);
  for (const Row& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row) {
      const bool is_heading = &cell == row.data() || (&row == rows.data() && row.front().empty());
      html += fmt::format("<{0}>{1}</{0}>", is_heading ? "th" : "td", escaped(cell));
    }
    html += "</tr>";
  }
  return html + "</table></section>\n";
}

}  // namespace

std::string to_html(const Report& report) {
  const Charts charts{report.load};
  return fmt::format("{}<p>{}; filter {}</p>\n{}{}{}{}{}</html>\n", page_head,
                     escaped(describe_run(report.options)), escaped(report.options.filter.name),
                     tiles(report), charts.throughput(), charts.latency(),
                     table(speed_table(report), "speed"), table(findings(report), "findings"));
}

}  // namespace bloomery::bench
