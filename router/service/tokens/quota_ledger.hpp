#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "common/base/time.hpp"

namespace bloomery {

// What one process believes a token's filters to take: their last measurement, and what it has let them gain
// since. Other routers' gains show only in the next measurement. All its loops share it.
class QuotaLedger {
 public:
  explicit QuotaLedger(std::uint64_t max_bytes) : max_bytes_(max_bytes) {}

  [[nodiscard]] std::uint64_t max_bytes() const { return max_bytes_; }
  [[nodiscard]] std::uint64_t used() const;

  // Of bytes that filters have gained.
  void charge(std::uint64_t bytes);

  enum class Verdict : std::uint8_t { held, refused, measure_first, unknown };

  // For a request that came at `asked_at`, and will make that many bytes. No measurement may see them until
  // it has ended, so they are held until release().
  [[nodiscard]] Verdict hold(std::uint64_t bytes, Instant asked_at, Instant now);
  void release(std::uint64_t bytes);

  [[nodiscard]] bool was_measured() const;  // or has failed to be
  [[nodiscard]] bool is_stale(Instant now) const;
  void distrust();  // makes it stale, as after a refusal that the user will answer with a drop

  // False if one is under way. With no `bytes` it has failed, and the old figure has to do.
  [[nodiscard]] bool begin_measurement(Instant now);
  void end_measurement(std::optional<std::uint64_t> bytes, Instant now);

 private:
  [[nodiscard]] bool is_stale_locked(Instant now) const;
  [[nodiscard]] bool must_rest(Instant now) const;

  mutable std::mutex mutex_;
  std::uint64_t max_bytes_;
  std::optional<std::uint64_t> measured_;
  std::uint64_t charged_ = 0;  // since that measurement began
  std::uint64_t held_ = 0;
  std::optional<Instant> began_at_;  // of the last one that has ended
  Duration cost_{};
  bool distrusted_ = false;
  std::optional<Instant> running_since_;
  std::uint64_t charged_before_running_ = 0;
};

// A process's ledgers.
class QuotaLedgers {
 public:
  // `record` is the token as it is stored, so one that is changed begins anew.
  [[nodiscard]] std::shared_ptr<QuotaLedger> of(const std::string& record, std::uint64_t max_bytes);

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<QuotaLedger>> by_record_;
};

}  // namespace bloomery
