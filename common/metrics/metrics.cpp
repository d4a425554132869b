#include "common/metrics/metrics.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <iterator>
#include <map>
#include <mutex>
#include <vector>

#include "common/base/invariant.hpp"
#include "common/metrics/families.hpp"

namespace bloomery::metrics {
namespace {

struct Totals {
  double value = 0;
  std::array<std::uint64_t, bucket_ends.size() + 1> buckets{};

  void include(const Cell& cell, Kind kind) {
    const double one = cell.probe ? cell.probe() : cell.value.load(std::memory_order_relaxed);
    value = kind == Kind::highest ? std::max(value, one) : value + one;
    for (std::size_t index = 0; index < buckets.size(); ++index) {
      buckets[index] += cell.buckets[index].load(std::memory_order_relaxed);
    }
  }
};

struct Series {
  std::vector<std::pair<std::string, std::string>> labels;
  std::vector<const Cell*> cells;
  Totals gone;
};

struct FamilySeries {
  Family family;
  std::map<std::string, Series> by_labels;
};

struct Registry {
  std::mutex mutex;
  std::map<std::string_view, FamilySeries> by_name;
};

Registry& registry() {
  static Registry one;
  return one;
}

bool accumulates(Kind kind) { return kind == Kind::counter || kind == Kind::histogram; }

std::string spelled(Labels labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text += fmt::format(R"({}{}=")", text.empty() ? "" : ",", name);
    for (const char letter : value) {
      if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
      text += letter == '\n' ? 'n' : letter;
    }
    text += '"';
  }
  return text;
}

double in_seconds(Duration time) { return std::chrono::duration<double>{time}.count(); }

void write_series(const Family& family, const std::string& labels, const Series& series, std::string& text) {
  Totals totals = series.gone;
  for (const Cell* cell : series.cells) totals.include(*cell, family.kind);

  const auto out = std::back_inserter(text);
  const std::string braced = labels.empty() ? "" : "{" + labels + "}";
  if (family.kind != Kind::histogram) {
    fmt::format_to(out, "{}{} {}\n", family.name, braced, totals.value);
    return;
  }
  std::uint64_t count = 0;
  for (std::size_t index = 0; index < totals.buckets.size(); ++index) {
    count += totals.buckets[index];
    fmt::format_to(out, "{}_bucket{{{}{}le=\"{}\"}} {}\n", family.name, labels, labels.empty() ? "" : ",",
                   index < bucket_ends.size() ? fmt::to_string(in_seconds(bucket_ends[index])) : "+Inf",
                   count);
  }
  fmt::format_to(out, "{0}_sum{1} {2}\n{0}_count{1} {3}\n", family.name, braced, totals.value, count);
}

double resident_bytes() {
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream{"/proc/self/statm"} >> mapped_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

const std::time_t started_at = std::time(nullptr);

void show_process() {
  static const std::array probes{
      Probe{build_info, [] { return 1.0; }, {{"version", BLOOMERY_VERSION}}},
      Probe{start_time, [] { return static_cast<double>(started_at); }},
      Probe{cpu_time, [] { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }},
      Probe{resident_memory, resident_bytes}};
}

}  // namespace

Instrument::Instrument(const Family& family, Labels labels, std::function<double()> probe) {
  const std::scoped_lock lock{registry().mutex};
  auto& by_labels = registry().by_name.try_emplace(family.name, family).first->second.by_labels;
  const auto place = by_labels.try_emplace(spelled(labels)).first;
  Series& series = place->second;
  series.labels.assign(labels.begin(), labels.end());
  const auto retire = [&by_labels, place, &series, kind = family.kind](Cell* ended) {
    const std::unique_ptr<Cell> owned{ended};
    const std::scoped_lock retiring{registry().mutex};
    if (accumulates(kind) && !ended->probe) series.gone.include(*ended, kind);
    std::erase(series.cells, ended);
    if (!accumulates(kind) && series.cells.empty()) by_labels.erase(place);
  };
  cell_ = {new Cell{.probe = std::move(probe)}, retire};
  series.cells.push_back(cell_.get());
}

void Histogram::observe(Duration elapsed) {
  std::size_t index = 0;
  while (index < bucket_ends.size() && elapsed > bucket_ends[index]) ++index;
  auto& bucket = cell_->buckets[index];
  bucket.store(bucket.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  cell_->add(in_seconds(elapsed));
}

std::string render(const LabelTest& is_shown) {
  constexpr std::array types{"counter", "gauge", "gauge", "histogram"};
  show_process();
  const std::scoped_lock lock{registry().mutex};
  std::string text;
  for (const auto& [name, shown] : registry().by_name) {
    const Family& family = shown.family;
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, family.help,
                        types.at(static_cast<std::size_t>(family.kind)));
    for (const auto& [labels, series] : shown.by_labels) {
      const auto passes = [&](const auto& label) { return !is_shown || is_shown(label.first, label.second); };
      if (std::ranges::all_of(series.labels, passes)) write_series(family, labels, series, text);
    }
  }
  return text;
}

}  // namespace bloomery::metrics
