#include "router/service/tokens/quota.hpp"

#include <algorithm>

#include "router/service/usage/usage_requests.hpp"

namespace bloomery {
namespace {

constexpr Duration longest_wait_for_first_figure = 1s;

// A rolling filter that was enlarged has yet to take what it was promised.
std::uint64_t counted_bytes(const Description& filter) {
  return std::max(filter.bytes, bytes_when_new(filter.descriptor));
}

struct QuotaMeasurement : std::enable_shared_from_this<QuotaMeasurement> {
  QuotaMeasurement(ShardCalls& its_shards, CatalogRequests& its_catalog, UsageRequests& its_usage)
      : shards(its_shards), catalog(its_catalog), usage(its_usage) {}

  void go_on() {
    const RequestContext context = shards.context(Access::full());
    if (!successors.empty()) {
      const RebuildId id = successors.back();
      successors.pop_back();
      return catalog.describe(successor_name(id), context, [self = shared_from_this()](const auto& found) {
        if (found) self->bytes += counted_bytes(*found);
        found || failed_with(found, ErrorCode::filter_not_found) ? self->go_on()
                                                                 : self->done(fail(found.error()));
      });
    }
    if (prefixes.empty()) return done(bytes);
    const std::string prefix = std::move(prefixes.back());
    prefixes.pop_back();
    const auto visit = [this](const Description& filter) {
      bytes += counted_bytes(filter);
      if (filter.descriptor.mirrors_adds()) successors.push_back(filter.descriptor.rebuild_id());
    };
    usage.walk(prefix, context, visit, [self = shared_from_this()](const Result<void>& walked) {
      walked ? self->go_on() : self->done(fail(walked.error()));
    });
  }

  ShardCalls& shards;
  CatalogRequests& catalog;
  UsageRequests& usage;
  std::vector<std::string> prefixes;
  std::vector<RebuildId> successors;
  std::uint64_t bytes = 0;
  Done<std::uint64_t> done;
};

}  // namespace

std::uint64_t Quota::used() {
  if (ledger_->is_stale(owner_.now())) owner_.remeasure(*this);
  return ledger_->used();
}

void Quota::on_added(std::uint64_t grown, const std::optional<Error>& error) {
  if (grown > 0) ledger_->charge(grown);
  if (error && error->code == ErrorCode::over_quota) ledger_->distrust();
}

void reserve_quota(const RequestContext& context, std::uint64_t bytes, const Done<QuotaHold>& done) {
  Quota* const quota = context.access.quota();
  if (quota == nullptr || bytes == 0) return done(QuotaHold{});
  Quotas& owner = quota->owner_;
  const Instant asked_at = owner.now();
  // Where a shard is down a measurement takes the whole timeout, and the request needs some of that.
  const Instant patient_until = asked_at + (context.deadline - asked_at) / 2;
  const auto settle = [=, &owner, ledger = quota->ledger_] {
    const Instant now = owner.now();
    switch (ledger->hold(bytes, now < patient_until ? asked_at : Instant::min(), now)) {
      case QuotaLedger::Verdict::held:
        done(std::make_shared<QuotaRoom>(ledger, bytes));
        return true;
      case QuotaLedger::Verdict::refused:
        done(fail(ErrorCode::over_quota,
                  "this needs {} bytes, and the token's filters take {} of its max_bytes, {}; drop some, or "
                  "have that raised",
                  bytes, ledger->used(), ledger->max_bytes()));
        return true;
      case QuotaLedger::Verdict::measure_first:
        if (now < patient_until) return false;
        break;
      case QuotaLedger::Verdict::unknown:
        break;
    }
    done(fail(ErrorCode::unavailable, "what the token's filters take cannot be measured now; try again"));
    return true;
  };
  owner.wait({quota->shared_from_this(), settle});
}

std::shared_ptr<Quota> Quotas::open(const std::string& record, std::vector<std::string> prefixes,
                                    std::uint64_t max_bytes) {
  return std::make_shared<Quota>(*this, std::move(prefixes), ledgers_->of(record, max_bytes));
}

void Quotas::measure(std::vector<std::string> prefixes, const Done<std::uint64_t>& done) {
  const auto measurement = std::make_shared<QuotaMeasurement>(shards_, catalog_, usage_);
  measurement->prefixes = std::move(prefixes);
  measurement->done = done;
  measurement->go_on();
}

void Quotas::when_measured(Quota& quota, std::function<void()> then) {
  const auto settle = [this, ledger = quota.ledger_, then = std::move(then),
                       until = now() + longest_wait_for_first_figure] {
    const bool is_over = ledger->was_measured() || now() >= until;
    if (is_over) then();
    return is_over;
  };
  wait({quota.shared_from_this(), settle});
}

Instant Quotas::now() const { return shards_.clock().now(); }

void Quotas::wait(Waiter waiter) {
  if (waiter.settle()) return;
  const std::shared_ptr<Quota> quota = waiter.quota;
  waiters_.push_back(std::move(waiter));
  remeasure(*quota);
}

void Quotas::retry_waiters() {
  for (Waiter& waiter : std::exchange(waiters_, {})) wait(std::move(waiter));
}

void Quotas::remeasure(const Quota& quota) {
  if (!quota.ledger_->begin_measurement(now())) return;
  measure(quota.prefixes_, [this, ledger = quota.ledger_](const Result<std::uint64_t>& bytes) {
    ledger->end_measurement(bytes ? std::optional{*bytes} : std::nullopt, now());
    retry_waiters();
  });
}

}  // namespace bloomery
