#include "router/service/tokens/quota_ledger.hpp"

#include <algorithm>
#include <utility>

namespace bloomery {
namespace {

// A measurement looks at every filter, so it is repeated the less often the longer it takes.
constexpr Duration shortest_period = 1s;
constexpr int period_in_costs = 100;
constexpr Duration cheap_measurement = 200ms;
constexpr int rest_in_costs = 5;

// A process gives away this part of what is left before it asks what the others have given.
constexpr std::uint64_t share_on_trust = 64;

}  // namespace

std::uint64_t QuotaLedger::used() const {
  const std::scoped_lock lock{mutex_};
  return measured_.value_or(0) + charged_ + held_;
}

void QuotaLedger::charge(std::uint64_t bytes) {
  const std::scoped_lock lock{mutex_};
  charged_ += bytes;
}

QuotaLedger::Verdict QuotaLedger::hold(std::uint64_t bytes, Instant asked_at, Instant now) {
  const std::scoped_lock lock{mutex_};
  const std::uint64_t room = max_bytes_ - std::min(max_bytes_, measured_.value_or(0));
  const bool is_current = began_at_ >= asked_at || must_rest(now);
  if (!is_current &&
      (is_stale_locked(now) || bytes > room || charged_ + held_ + bytes > room / share_on_trust))
    return Verdict::measure_first;
  if (!measured_) return Verdict::unknown;
  if (bytes > room || charged_ + held_ + bytes > room) return Verdict::refused;
  held_ += bytes;
  return Verdict::held;
}

void QuotaLedger::release(std::uint64_t bytes) {
  const std::scoped_lock lock{mutex_};
  held_ -= bytes;
}

bool QuotaLedger::was_measured() const {
  const std::scoped_lock lock{mutex_};
  return began_at_.has_value();
}

bool QuotaLedger::is_stale(Instant now) const {
  const std::scoped_lock lock{mutex_};
  return is_stale_locked(now);
}

void QuotaLedger::distrust() {
  const std::scoped_lock lock{mutex_};
  distrusted_ = true;
}

bool QuotaLedger::begin_measurement(Instant now) {
  const std::scoped_lock lock{mutex_};
  if (running_since_) return false;
  running_since_ = now;
  charged_before_running_ = charged_;
  distrusted_ = false;
  return true;
}

void QuotaLedger::end_measurement(std::optional<std::uint64_t> bytes, Instant now) {
  const std::scoped_lock lock{mutex_};
  began_at_ = std::exchange(running_since_, std::nullopt);
  cost_ = now - began_at_.value_or(now);
  if (!bytes) {
    distrusted_ = true;
    return;
  }
  measured_ = *bytes;
  charged_ -= charged_before_running_;
}

bool QuotaLedger::is_stale_locked(Instant now) const {
  if (!began_at_) return true;
  return distrusted_ ? !must_rest(now)
                     : now - *began_at_ > std::max(shortest_period, period_in_costs * cost_);
}

bool QuotaLedger::must_rest(Instant now) const {
  return began_at_ && cost_ > cheap_measurement && now - *began_at_ < rest_in_costs * cost_;
}

std::shared_ptr<QuotaLedger> QuotaLedgers::of(const std::string& record, std::uint64_t max_bytes) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(by_record_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<QuotaLedger>& known = by_record_[record];
  std::shared_ptr<QuotaLedger> ledger = known.lock();
  if (!ledger) known = ledger = std::make_shared<QuotaLedger>(max_bytes);
  return ledger;
}

}  // namespace bloomery
