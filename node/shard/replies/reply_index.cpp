#include "node/shard/replies/reply_index.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/limits.hpp"

namespace bloomery::node {
namespace {

constexpr unsigned cohort_bits = 12;
constexpr std::uint32_t cohort_mask = (1U << cohort_bits) - 1;
constexpr std::size_t cohort_size = 64;
constexpr std::size_t largest_table = cohort_size << cohort_bits;
constexpr std::size_t recent_tables = 2;

}  // namespace

// Linear probing, at most three quarters full. A slot is 0, or 20 bits of a request above its cohort.
struct ReplyIndex::Table {
  explicit Table(std::size_t requests) : capacity(requests), slots(requests + requests / 3 + 1) {}

  [[nodiscard]] static std::uint32_t fingerprint_of(std::uint64_t group) {
    return std::max(static_cast<std::uint32_t>(group >> 32U) & ~cohort_mask, cohort_mask + 1);
  }

  // Visits each cohort that may have it, and gives the free slot where it would go.
  template <class Visit>
  std::size_t probe(std::uint64_t group, Visit visit) const {
    const std::uint32_t fingerprint = fingerprint_of(group);
    std::size_t at = (group & UINT32_MAX) * slots.size() >> 32U;
    for (; slots[at] != 0; at = at + 1 == slots.size() ? 0 : at + 1) {
      if ((slots[at] & ~cohort_mask) == fingerprint) visit(slots[at] & cohort_mask);
    }
    return at;
  }

  [[nodiscard]] std::optional<std::uint32_t> cohort_of(std::uint64_t group) const {
    std::optional<std::uint32_t> found;
    probe(group, [&found](std::uint32_t cohort) { found = cohort; });
    return found;
  }

  [[nodiscard]] std::uint32_t add(std::uint64_t group) {
    const auto cohort = static_cast<std::uint32_t>(count++ / cohort_size);
    slots[probe(group, [](std::uint32_t /*cohort*/) {})] = fingerprint_of(group) | cohort;
    return cohort;
  }

  std::size_t capacity;
  std::size_t count = 0;
  std::vector<std::uint32_t> slots;
};

bool ReplyIndex::Entries::meet(const Cohorts& cohorts) const {
  return std::ranges::any_of(cohorts, [this](const Cohort& cohort) {
    return std::ranges::any_of(runs_, [&cohort](const Run& run) {
      return run.table.get() == cohort.table && run.first <= cohort.number && cohort.number <= run.last;
    });
  });
}

ReplyIndex::ReplyIndex(std::uint64_t budget_bytes)
    : page_bytes_(std::clamp<std::uint64_t>(budget_bytes / 512, 256, 64 * limits::kib)) {}

ReplyIndex::Entries ReplyIndex::enter(std::span<const std::uint64_t> groups, Age age) {
  const std::scoped_lock lock{mutex_};
  const std::size_t oldest = age == Age::any ? 0 : tables_.size() - std::min(tables_.size(), recent_tables);
  std::vector<std::pair<std::size_t, std::uint32_t>> met;  // tables by position, and cohorts
  std::size_t table = oldest;
  for (const std::uint64_t group : groups) {
    // Requests reach all shards in about the same order, so the last one's table is the likeliest.
    std::optional<std::uint32_t> cohort;
    for (std::size_t left = tables_.size() - oldest; left > 0; --left) {
      cohort = tables_[table]->cohort_of(group);
      if (cohort) break;
      table = table + 1 == tables_.size() ? oldest : table + 1;
    }
    if (!cohort) {
      if (tables_.empty() || tables_.back()->count == tables_.back()->capacity) add_table();
      table = tables_.size() - 1;
      cohort = tables_.back()->add(group);
    }
    if (met.empty() || met.back() != std::pair{table, *cohort}) met.emplace_back(table, *cohort);
  }

  std::ranges::sort(met);
  Entries entries;
  auto& runs = entries.runs_;
  for (const auto& [position, cohort] : met) {
    if (runs.empty() || runs.back().table != tables_[position] || runs.back().last + 1 < cohort) {
      runs.push_back({tables_[position], cohort, cohort});
    }
    runs.back().last = cohort;
  }
  runs.shrink_to_fit();
  return entries;
}

// A lookup asks every table, and a table goes only as a whole, so each takes a fixed share.
void ReplyIndex::add_table() {
  std::size_t requests = 0;
  for (const auto& table : tables_) requests += table->count;
  tables_.push_back(std::make_shared<Table>(std::clamp(requests / 3, page_bytes_ / 8, largest_table)));
}

ReplyIndex::Cohorts ReplyIndex::find(std::uint64_t group) const {
  const std::scoped_lock lock{mutex_};
  Cohorts found;
  for (const auto& table : tables_) {
    table->probe(group, [&](std::uint32_t cohort) { found.push_back({table.get(), cohort}); });
  }
  return found;
}

std::uint64_t ReplyIndex::trim() {
  const std::scoped_lock lock{mutex_};
  std::erase_if(tables_, [](const auto& table) { return table.use_count() == 1; });
  std::uint64_t bytes = 0;
  for (const auto& table : tables_) bytes += table->slots.size() * sizeof(std::uint32_t);
  return bytes;
}

}  // namespace bloomery::node
