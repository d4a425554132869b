#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <string>

#include "bench/client/ledger.hpp"
#include "bench/client/recorder.hpp"

// What to ask next, and what the answers mean. No socket, clock or thread is in here, and times count from
// the start of the phase.
namespace bloomery::bench {

// One request.
struct Job {
  Operation operation = Operation::check;
  KeyRange present;  // to be added, or else acknowledged before this job was made
  KeyRange absent;   // they come last
  std::optional<Duration> due;

  [[nodiscard]] std::uint64_t size() const { return present.count + absent.count; }
};

struct Verdicts {
  std::uint64_t present_checked = 0;
  std::uint64_t false_negatives = 0;
  std::uint64_t absent_checked = 0;
  std::uint64_t false_positives = 0;
};

class Phase {
 public:
  explicit Phase(Ledger& ledger) : ledger_(ledger) {}
  virtual ~Phase() = default;

  // A connection that gets none takes no further part.
  virtual std::optional<Job> next(Duration now) = 0;

  // `reply` has one answer for each key, and an error if any of them is unsettled.
  virtual void finish(std::size_t connection, const Job& job, const Timing& timing, const Reply& reply) = 0;

  [[nodiscard]] virtual std::string progress(Duration now) = 0;
  [[nodiscard]] const Verdicts& verdicts() const { return verdicts_; }

 protected:
  void note(const Job& job, const Reply& reply);

  Ledger& ledger_;
  Verdicts verdicts_;
};

// Adds or checks given keys once each, untimed. A check expects those in the ledger to be present, and the
// others absent. What fails is tried again, until nothing has succeeded for as long as `patience`.
class Sweep final : public Phase {
 public:
  Sweep(Operation operation, const std::vector<KeyRange>& ranges, std::uint64_t batch, Duration patience,
        Ledger& ledger);

  std::optional<Job> next(Duration now) override;
  void finish(std::size_t connection, const Job& job, const Timing& timing, const Reply& reply) override;
  [[nodiscard]] std::string progress(Duration now) override;

  [[nodiscard]] std::uint64_t keys_left() const { return total_ - done_; }
  [[nodiscard]] const std::string& last_error() const { return last_error_; }

 private:
  Operation operation_;
  std::deque<KeyRange> left_;
  std::uint64_t batch_;
  Duration patience_;
  std::uint64_t total_ = 0;
  std::uint64_t done_ = 0;
  Duration last_success_{};
  std::string last_error_;
};

// The timed mix. No key is added twice, since that would hide its loss. A key leaves the ledger as its remove
// is made, and nothing more is expected of it unless that succeeds.
class Load final : public Phase {
 public:
  Load(const Options& options, KeyRange addable, Ledger& ledger);

  std::optional<Job> next(Duration now) override;
  void finish(std::size_t connection, const Job& job, const Timing& timing, const Reply& reply) override;
  [[nodiscard]] std::string progress(Duration now) override;

  Measurements measurements(Duration end) { return recorder_.finish(end); }
  [[nodiscard]] const Ledger& removed() const { return removed_; }
  [[nodiscard]] bool ran_out_of_keys() const { return ran_out_of_keys_; }

  // At a fixed rate, the requests that were due by `end` and that no connection was free for.
  [[nodiscard]] std::uint64_t unsent(Duration end) const;

 private:
  [[nodiscard]] Operation next_operation() const;
  [[nodiscard]] bool is_spent() const;
  Job make_check(std::uint64_t size);

  Workload workload_;
  KeyRange addable_;
  Ledger removed_;
  Recorder recorder_;
  std::mt19937_64 random_;
  std::uint64_t jobs_ = 0;
  std::uint64_t keys_ = 0;
  std::uint64_t next_absent_ = first_absent_key;
  double present_owed_ = 0;
  bool ran_out_of_keys_ = false;
  Duration shown_at_{};
  std::uint64_t shown_keys_ = 0;
};

}  // namespace bloomery::bench
