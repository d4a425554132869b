#include "cli/client/exec_dedup.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "cli/client/claims.hpp"
#include "cli/client/keys/key_json.hpp"
#include "cli/client/shell_job.hpp"
#include "cli/client/signals.hpp"
#include "cli/client/target_filter.hpp"
#include "common/base/limits.hpp"

namespace bloomery {
namespace {

using Lines = std::span<const std::string_view>;

constexpr Duration held_lines_pause = 200ms;

// No input is read while the held lines take this much memory.
constexpr std::size_t most_held_bytes = 4 * limits::mib;

// Writes a batch to a command. The last line goes in only when the rest has been read, so that a command
// which stops early leaves something unread however much it buffers.
class BatchFeed {
 public:
  BatchFeed(Pipe pipe, Lines lines) : pipe_(std::move(pipe)) {
    for (const std::string_view line : lines) {
      last_line_ = text_.size();
      text_.append(line) += '\n';
    }
    fcntl(fileno(pipe_.write_end.get()), F_SETFL, O_NONBLOCK);
  }

  [[nodiscard]] int read_end() const { return fileno(pipe_.read_end.get()); }
  [[nodiscard]] bool was_all_read() const {
    return written_ == text_.size() && unread_bytes(read_end()) == 0;
  }

  // Does not wait. Says whether it wrote anything.
  bool advance() {
    if (!pipe_.write_end || (written_ == last_line_ && unread_bytes(read_end()) > 0)) return false;
    const std::size_t end = written_ < last_line_ ? last_line_ : text_.size();
    const ssize_t size = write(fileno(pipe_.write_end.get()), &text_[written_], end - written_);
    if (size <= 0) return false;
    written_ += static_cast<std::size_t>(size);
    if (written_ == text_.size()) pipe_.write_end.reset();
    return true;
  }

 private:
  Pipe pipe_;
  std::string text_;
  std::size_t last_line_ = 0;
  std::size_t written_ = 0;
};

class ExecDedup {
 public:
  ExecDedup(const ClaimCommand& command, Caller& caller)
      : command_(command), caller_(caller), lease_length_(std::chrono::seconds{command.lease_seconds}) {}

  Result<void> run(KeySource& source) {
    Result<void> input;
    Result<void> going;
    while (going && ((input && !source.ended()) || !held_.empty())) {
      if (!held_.empty() && boot_clock().now() >= ask_again_at_) {
        going = ask_again();
      } else if (!input || source.ended() || held_bytes_ >= most_held_bytes) {
        std::this_thread::sleep_for(held_lines_pause / 4);
      } else if (!source.would_wait(held_lines_pause / 4)) {
        input = source.next().map([&](const KeyBlock& block) { going = handle_all(block.keys); });
      }
      if (going) going = HeldSignals::check();
    }
    return going ? input : going;
  }

 private:
  struct Batch {
    std::vector<std::string_view> lines;
    std::string lease;
    Instant asked_at;  // the lease is counted from here, so it ends here before it ends on the server
  };

  Result<void> ask_again() {
    const std::vector<std::string> lines = std::exchange(held_, {});
    held_bytes_ = 0;
    Result<void> handled = handle_all(std::vector<std::string_view>{lines.begin(), lines.end()});
    ask_again_at_ = boot_clock().now() + held_lines_pause;
    return handled;
  }

  Result<void> handle_all(Lines lines) {
    Result<void> going;
    while (going && !lines.empty()) {
      const Lines some = lines.first(std::min<std::size_t>(lines.size(), command_.batch_lines));
      lines = lines.subspan(some.size());
      going = HeldSignals::check().and_then([&] { return claim(some); }).and_then([this](Batch batch) {
        return batch.lines.empty() ? Result<void>{} : handle(batch);
      });
    }
    return going;
  }

  // Gives the granted lines, with most of their lease ahead, and keeps the held ones for later.
  Result<Batch> claim(Lines lines) {
    constexpr int most_attempts = 5;
    Batch batch;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
      batch.asked_at = boot_clock().now();
      const Result<ClaimReply> reply = claim_keys(caller_, command_, lines, batch.lease);
      if (!reply) return fail(reply.error());
      batch.lease = reply->lease;
      if (is_renewal_due(batch)) continue;
      for (std::size_t index = 0; index < lines.size(); ++index) {
        if (reply->claims[index] == "granted") {
          batch.lines.push_back(lines[index]);
        } else if (reply->claims[index] != "seen") {
          held_bytes_ += sizeof(std::string) + held_.emplace_back(lines[index]).size();
        }
      }
      return batch;
    }
    return fail(ErrorCode::unavailable,
                "the router answers too slowly for this lease; give a longer --lease-for");
  }

  Result<void> handle(Batch& batch) {
    const Result<void> ran = run_command(batch);
    const Result<void> added = ran.and_then([&] {
      return caller_.write("POST", keys_target(command_, "add"), keys_body(batch.lines))
          .map([](const std::string&) {});
    });
    if (added) return {};
    const Error cause = explain_lost_pin(command_, added.error());
    const bool released = release_keys(caller_, command_, batch.lines, batch.lease).has_value();
    const char* advice =
        cause.code == ErrorCode::filter_full
            ? "Make room first, as by a rebuild with a larger --capacity, or each run will repeat it"
            : "Run this again on the same input";
    return fail(cause.code, "{}. The last batch {}. Lines in it: {}. {}{}", cause.message,
                ran ? "was handled, but may not count as seen" : "does not count as seen", batch.lines.size(),
                advice, released ? "" : "; the next run will wait for the lease to end");
  }

  // Nothing of the command runs on after a failure.
  Result<void> run_command(Batch& batch) {
    Result<Pipe> pipe = Pipe::open();
    if (!pipe) return fail(pipe.error());
    BatchFeed feed{*std::move(pipe), batch.lines};
    ShellJob job{{.input = feed.read_end(), .deadline = stop_time(batch), .grace = lease_length_ / 10}};
    Result<void> going = job.start(command_.exec);
    for (Duration pause{}; going; std::this_thread::sleep_for(pause)) {
      if (const std::optional<Result<void>> outcome = job.outcome()) {
        if (!*outcome) return *outcome;
        if (!feed.was_all_read())
          return fail(ErrorCode::invalid_request,
                      "the command exited with 0 before it had read all its lines");
        job.dismiss();
        return {};
      }
      pause = feed.advance() ? 0us : std::min<Duration>(pause * 5 / 4 + 50us, 10ms);
      going = HeldSignals::check();
      if (going && is_renewal_due(batch))
        going = renew(batch).map([&] { job.put_off_deadline(stop_time(batch)); });
    }
    return going;
  }

  // A line that is `seen` now was added by one who did not claim it, and can be granted to nobody.
  Result<void> renew(Batch& batch) {
    batch.asked_at = boot_clock().now();
    const Result<ClaimReply> reply = claim_keys(caller_, command_, batch.lines, batch.lease);
    if (!reply)
      return fail(reply.error().code, "the command was stopped, since its lease could not be renewed: {}",
                  reply.error().message);
    if (std::ranges::count(reply->claims, "held") == 0) return {};
    return fail(ErrorCode::unavailable,
                "the command was stopped, since another consumer holds some of its lines");
  }

  [[nodiscard]] bool is_renewal_due(const Batch& batch) const {
    return boot_clock().now() >= batch.asked_at + lease_length_ / 3;
  }

  // With the grace, it leaves a tenth of the lease for clocks that run at different rates.
  [[nodiscard]] Instant stop_time(const Batch& batch) const {
    return batch.asked_at + lease_length_ * 8 / 10;
  }

  const ClaimCommand& command_;
  Caller& caller_;
  Duration lease_length_;
  std::vector<std::string> held_;
  std::size_t held_bytes_ = 0;
  Instant ask_again_at_;
};

}  // namespace

Result<void> dedup_into_command(const ClaimCommand& command, KeySource& source, Caller& caller) {
  return ExecDedup{command, caller}.run(source);
}

}  // namespace bloomery
