#include "cli/client/paced_dedup.hpp"

#include <algorithm>
#include <unordered_set>

#include "cli/client/spill.hpp"
#include "cli/client/target_filter.hpp"

namespace bloomery {
namespace {

// Long enough that the reader seldom waits for an add.
constexpr Duration reading_time = 50ms;

class PacedDedup {
 public:
  PacedDedup(const KeyCommand& command, Caller caller, AnswerSink& sink)
      : command_(command),
        sink_(sink),
        checker_(caller.sibling()),
        pipeline_(command, std::move(caller), sink) {}

  Result<void> pass_on(std::span<const std::string_view> keys) {
    const Result<std::vector<bool>> fresh = which_may_be_new(keys);
    if (!fresh) return fail(fresh.error());
    for (std::size_t next = 0; next < keys.size();) {
      KeyBlock batch;
      for (std::size_t room = window_; next < keys.size() && (room > 0 || !(*fresh)[next]); ++next) {
        if ((*fresh)[next]) --room;
        batch.keys.push_back(keys[next]);
      }
      if (Result<void> delivered = deliver(std::move(batch)); !delivered) return delivered;
    }
    return {};
  }

 private:
  // Repeats cost the reader nothing, so a batch may hold any number of them.
  Result<std::vector<bool>> which_may_be_new(std::span<const std::string_view> keys) {
    std::vector<bool> fresh(keys.size(), true);
    if (keys.size() <= window_) return fresh;
    checker_.begin(Caller::Effect::reads, "POST", keys_target(command_, "check"), keys_body(keys));
    Result<std::string> reply = checker_.finish();
    if (!reply) return fail(explain_lost_pin(command_, reply.error()));
    const auto present = answers_in(*std::move(reply), "present", keys.size());
    if (!present) return fail(no_router(command_));
    std::unordered_set<std::string_view> met;
    for (std::size_t index = 0; index < keys.size(); ++index)
      fresh[index] = (*present)[index] != KeyAnswer{1} && met.insert(keys[index]).second;
    return fresh;
  }

  Result<void> deliver(KeyBlock batch) {
    pipeline_.send(std::move(batch), 0);
    if (Result<void> printed = pipeline_.receive_oldest(); !printed) return printed;
    if (Result<void> taken = await_reader_or_spill(sink_.latest_lines()); !taken) return taken;
    const std::int64_t lines = std::ranges::count(sink_.latest_lines(), '\n');
    const Duration took = boot_clock().now() - sink_.latest_answers_at();
    if (took <= reading_time) {
      window_ = std::max(window_, static_cast<std::size_t>(2 * lines));
    } else if (lines > 0) {
      window_ = static_cast<std::size_t>(std::max<std::int64_t>(1, lines * reading_time / took));
    }
    return {};
  }

  const KeyCommand& command_;
  AnswerSink& sink_;
  Caller checker_;
  Pipeline pipeline_;
  std::size_t window_ = 1;  // the most new lines in a batch
};

}  // namespace

Result<void> dedup_at_readers_pace(const KeyCommand& command, KeySource& source, Caller caller,
                                   AnswerSink& sink) {
  PacedDedup dedup{command, std::move(caller), sink};
  Result<void> going;
  while (going && !source.ended())
    going = source.next().and_then([&](const KeyBlock& block) { return dedup.pass_on(block.keys); });
  return going;
}

}  // namespace bloomery
