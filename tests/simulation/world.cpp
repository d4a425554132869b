#include "tests/simulation/world.hpp"

#include <algorithm>
#include <cstdio>

namespace bloomery::sim {
namespace {

constexpr std::uint32_t most_events = 20'000'000;

constexpr auto later = [](const auto& one, const auto& other) {
  return one.at != other.at ? one.at > other.at : one.order > other.order;
};

}  // namespace

void World::after(Duration delay, Action action) {
  require(++scheduled_ < most_events, "the processes never fall quiet");
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<std::uint32_t>(actions_.size()));
    actions_.emplace_back();
  }
  actions_[free_slots_.back()] = std::move(action);
  schedule_.push_back({now_ + delay, scheduled_, free_slots_.back()});
  free_slots_.pop_back();
  std::push_heap(schedule_.begin(), schedule_.end(), later);
}

void World::run_for(Duration span) {
  const Duration end = now_ + span;
  while (!schedule_.empty() && schedule_.front().at <= end) {
    std::pop_heap(schedule_.begin(), schedule_.end(), later);
    const Due due = schedule_.back();
    schedule_.pop_back();
    const Action action = std::move(actions_[due.slot]);
    free_slots_.push_back(due.slot);
    now_ = due.at;
    mix(static_cast<std::uint64_t>(now_.count()));
    action();
  }
  // An action may itself have run the world beyond `end`.
  now_ = std::max(now_, end);
}

bool World::run_until(const std::function<bool()>& done, Duration limit, Duration step) {
  for (const Duration end = now_ + limit; !done(); run_for(step)) {
    if (now_ >= end) return false;
  }
  return true;
}

void World::print(std::string_view who, std::string_view text) const {
  fmt::print("{:10.6f} {:<6} {}\n", std::chrono::duration<double>{now_}.count(), who, text);
  static_cast<void>(std::fflush(stdout));
}

}  // namespace bloomery::sim
