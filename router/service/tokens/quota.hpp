#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "router/access/request_context.hpp"
#include "router/service/tokens/quota_ledger.hpp"

namespace bloomery {

class CatalogRequests;
class Quotas;
class ShardCalls;
class UsageRequests;

// Room in a quota, which a request holds until it has ended. From then on measurements see what it made.
class QuotaRoom {
 public:
  QuotaRoom(std::shared_ptr<QuotaLedger> ledger, std::uint64_t bytes)
      : ledger_(std::move(ledger)), bytes_(bytes) {}
  QuotaRoom(const QuotaRoom&) = delete;
  QuotaRoom& operator=(const QuotaRoom&) = delete;
  ~QuotaRoom() { ledger_->release(bytes_); }

  // Once the request has succeeded.
  void fill() {
    ledger_->charge(bytes_);
    ledger_->release(std::exchange(bytes_, 0));
  }

 private:
  std::shared_ptr<QuotaLedger> ledger_;
  std::uint64_t bytes_;
};
using QuotaHold = std::shared_ptr<QuotaRoom>;  // null where none is needed

// A token's `max_bytes`, on one loop.
class Quota : public std::enable_shared_from_this<Quota> {
 public:
  Quota(Quotas& owner, std::vector<std::string> prefixes, std::shared_ptr<QuotaLedger> ledger)
      : owner_(owner), prefixes_(std::move(prefixes)), ledger_(std::move(ledger)) {}

  [[nodiscard]] std::uint64_t max_bytes() const { return ledger_->max_bytes(); }

  [[nodiscard]] bool was_measured() const { return ledger_->was_measured(); }

  // As far as it is known now. If that is old, it is measured again for later callers.
  [[nodiscard]] std::uint64_t used();

  // For an add, which never waits for a measurement. Afterwards, tell what came of it.
  [[nodiscard]] std::uint64_t left() { return max_bytes() - std::min(max_bytes(), used()); }
  void on_added(std::uint64_t grown, const std::optional<Error>& error);

 private:
  friend class Quotas;
  friend void reserve_quota(const RequestContext& context, std::uint64_t bytes, const Done<QuotaHold>& done);

  Quotas& owner_;
  std::vector<std::string> prefixes_;
  std::shared_ptr<QuotaLedger> ledger_;
};

// Before a request makes that many bytes. Fails with over_quota; succeeds at once for a token with no quota.
void reserve_quota(const RequestContext& context, std::uint64_t bytes, const Done<QuotaHold>& done);

// Calls `start(callback)` if the quota has room, and holds that until the callback, which calls `done`.
template <class T, class Start>
void within_quota(const RequestContext& context, std::uint64_t bytes, const Done<T>& done, Start start) {
  reserve_quota(context, bytes, [done, start = std::move(start)](const Result<QuotaHold>& hold) {
    if (!hold) return done(fail(hold.error()));
    start(Done<T>{[done, held = *hold](Result<T> result) mutable {
      if (held && result) held->fill();
      held.reset();
      done(std::move(result));
    }});
  });
}

// Measures for the quotas of one loop, and keeps the requests that wait for that.
class Quotas {
 public:
  // With no `ledgers`, it has its own.
  Quotas(ShardCalls& shards, CatalogRequests& catalog, UsageRequests& usage,
         std::shared_ptr<QuotaLedgers> ledgers)
      : shards_(shards),
        catalog_(catalog),
        usage_(usage),
        ledgers_(ledgers ? std::move(ledgers) : std::make_shared<QuotaLedgers>()) {}

  [[nodiscard]] std::shared_ptr<Quota> open(const std::string& record, std::vector<std::string> prefixes,
                                            std::uint64_t max_bytes);

  // What a quota counts under these prefixes: the filters, and the successors that their rebuilds fill.
  void measure(std::vector<std::string> prefixes, const Done<std::uint64_t>& done);

  // So that a process which has just started knows what is left. It waits for a second at most.
  void when_measured(Quota& quota, std::function<void()> then);

  void on_tick() { retry_waiters(); }

 private:
  friend class Quota;
  friend void reserve_quota(const RequestContext& context, std::uint64_t bytes, const Done<QuotaHold>& done);

  struct Waiter {
    std::shared_ptr<Quota> quota;
    std::function<bool()> settle;  // false if it must wait for a measurement
  };

  [[nodiscard]] Instant now() const;
  void wait(Waiter waiter);
  void retry_waiters();
  void remeasure(const Quota& quota);

  ShardCalls& shards_;
  CatalogRequests& catalog_;
  UsageRequests& usage_;
  std::shared_ptr<QuotaLedgers> ledgers_;
  std::list<Waiter> waiters_;  // a measurement may be another loop's, so they are tried at each tick
};

}  // namespace bloomery
