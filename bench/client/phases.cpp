#include "bench/client/phases.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "bench/client/units.hpp"

namespace bloomery::bench {
namespace {

// A stale replica denies the newest keys, but they are also in the server's cache.
constexpr std::uint64_t checks_per_newest = 8;

KeyRange take(KeyRange& from, std::uint64_t most) {
  const KeyRange taken{from.first, std::min(most, from.count)};
  from = {taken.end(), from.count - taken.count};
  return taken;
}

}  // namespace

void Phase::note(const Job& job, const Reply& reply) {
  if (job.operation == Operation::add) return ledger_.note(job.present, reply.answers);
  if (!reply.error.empty()) return;
  const auto absent = reply.answers.begin() + static_cast<std::ptrdiff_t>(job.present.count);
  // A remove that finds no key has denied it, as a check would. But a check may have been overtaken by a
  // remove.
  if (job.operation == Operation::remove || ledger_.holds_all(job.present)) {
    verdicts_.present_checked += job.present.count;
    verdicts_.false_negatives +=
        static_cast<std::uint64_t>(std::count(reply.answers.begin(), absent, Answer::no));
  }
  verdicts_.absent_checked += job.absent.count;
  verdicts_.false_positives +=
      static_cast<std::uint64_t>(std::count(absent, reply.answers.end(), Answer::yes));
}

Sweep::Sweep(Operation operation, const std::vector<KeyRange>& ranges, std::uint64_t batch, Duration patience,
             Ledger& ledger)
    : Phase(ledger), operation_(operation), batch_(batch), patience_(patience) {
  for (const KeyRange& range : ranges) {
    if (range.count > 0) left_.push_back(range);
    total_ += range.count;
  }
}

std::optional<Job> Sweep::next(Duration now) {
  if (left_.empty() || (!last_error_.empty() && now - last_success_ > patience_)) return std::nullopt;
  const KeyRange keys = take(left_.front(), batch_);
  if (left_.front().count == 0) left_.pop_front();
  Job job{.operation = operation_};
  (operation_ == Operation::add || ledger_.holds_all(keys) ? job.present : job.absent) = keys;
  return job;
}

void Sweep::finish(std::size_t /*connection*/, const Job& job, const Timing& timing, const Reply& reply) {
  if (!reply.error.empty()) {
    last_error_ = reply.error;
    left_.push_front(job.present.count > 0 ? job.present : job.absent);
    return;
  }
  last_success_ = timing.ended;
  done_ += job.size();
  note(job, reply);
}

std::string Sweep::progress(Duration /*now*/) {
  return fmt::format("{} of {} keys", grouped(done_), grouped(total_));
}

Load::Load(const Options& options, KeyRange addable, Ledger& ledger)
    : Phase(ledger),
      workload_(options.workload),
      addable_(addable),
      recorder_(options.connections),
      random_(options.seed) {}

std::optional<Job> Load::next(Duration now) {
  std::optional<Duration> due;
  if (workload_.rate)
    due = std::chrono::round<Duration>(Seconds{static_cast<double>(jobs_) / *workload_.rate});
  if (workload_.duration && std::max(now, due.value_or(now)) >= *workload_.duration) return std::nullopt;
  const std::uint64_t size =
      workload_.keys ? std::min<std::uint64_t>(workload_.batch, *workload_.keys - keys_) : workload_.batch;
  if (size == 0) return std::nullopt;

  Job job{.operation = next_operation()};
  if (job.operation != Operation::check) {
    job.present = job.operation == Operation::add ? take(addable_, size) : ledger_.take_oldest(size);
    if (job.size() == 0) ran_out_of_keys_ = true;
  }
  if (is_spent()) return std::nullopt;
  if (job.size() == 0) job = make_check(size);
  job.due = due;
  ++jobs_;
  keys_ += job.size();
  return job;
}

// Steps of the golden ratio spread the writes evenly, and never fall in with the connections' turns.
Operation Load::next_operation() const {
  const double place = std::fmod(static_cast<double>(jobs_) * (std::numbers::phi - 1), 1);
  if (place < workload_.add_share) return Operation::add;
  return place < workload_.add_share + workload_.remove_share ? Operation::remove : Operation::check;
}

// A mix goes on with checks, but a load of one kind of write ends with its keys.
bool Load::is_spent() const {
  return ran_out_of_keys_ && (workload_.add_share == 1 || workload_.remove_share == 1);
}

Job Load::make_check(std::uint64_t size) {
  present_owed_ += workload_.present_share * static_cast<double>(size);
  const std::uint64_t wanted = std::min(size, static_cast<std::uint64_t>(present_owed_));
  present_owed_ -= static_cast<double>(wanted);
  KeyRange present = ledger_.newest(wanted);
  if (present.count < wanted || random_() % checks_per_newest != 0) present = ledger_.any(wanted, random_());
  const KeyRange absent{next_absent_, size - present.count};
  next_absent_ = absent.end();
  return {Operation::check, present, absent};
}

void Load::finish(std::size_t connection, const Job& job, const Timing& timing, const Reply& reply) {
  recorder_.record(connection, job.operation, job.size(), timing, reply.error);
  if (job.operation == Operation::remove) removed_.note(job.present, reply.answers);
  note(job, reply);
}

std::string Load::progress(Duration now) {
  const Measurements& measured = recorder_.so_far();
  const std::uint64_t keys = measured.all.keys - std::exchange(shown_keys_, measured.all.keys);
  const Duration time = now - std::exchange(shown_at_, now);
  return fmt::format("{:.0f} s, {} keys/s, p99 {}, {} errors, {} false negatives", Seconds{now}.count(),
                     rounded(per_second(keys, time)), readable(measured.all.latency.quantile(0.99)),
                     grouped(measured.errors), grouped(verdicts_.false_negatives));
}

std::uint64_t Load::unsent(Duration end) const {
  if (!workload_.rate || keys_ == workload_.keys || is_spent()) return 0;
  const Seconds time = std::min(end, workload_.duration.value_or(end));
  return std::max(static_cast<std::uint64_t>(time.count() * *workload_.rate), jobs_) - jobs_;
}

}  // namespace bloomery::bench
