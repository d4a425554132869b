#include "router/service/record_cache.hpp"

#include <algorithm>
#include <utility>

namespace bloomery {

void RecordCache::refresh(const RequestContext& context, Done<void> done) {
  if (!shards_.view().founded())
    return shards_.when_founded(context, done, [=, this] { refresh(context, done); });
  if (shards_.view().version == oldest_version) return done({});
  waiters_.push_back({context.deadline, std::move(done)});
  read();
}

void RecordCache::refresh_if_older(Duration age) {
  if (reading_ || !shards_.view().founded() || (read_at_ && shards_.clock().now() - *read_at_ < age)) return;
  refresh(shards_.context(Access::full()), [](const Result<void>& /*fresh*/) {});
}

void RecordCache::read() {
  if (reading_ || waiters_.empty()) return;
  reading_ = true;
  const Instant deadline = std::ranges::min_element(waiters_, {}, &Waiter::deadline)->deadline;
  auto on_read = [this, served = std::exchange(waiters_, {}),
                  sent_at = shards_.clock().now()](Result<response::Records> records) {
    const Instant now = shards_.clock().now();
    read_at_ = now;
    if (records) true_at_ = sent_at;
    if (records && records->version != kept_.version) kept_ = std::move(*records);
    const bool timed_out = !records && std::ranges::any_of(served, [now](const Waiter& waiter) {
      return waiter.deadline <= now;
    });
    for (const Waiter& waiter : served) {
      if (records) {
        waiter.done({});
      } else if (timed_out && waiter.deadline > now) {
        waiters_.push_back(waiter);
      } else {
        waiter.done(fail(records.error()));
      }
    }
    reading_ = false;
    read();
  };
  shards_.to_shard(records_shard, request::ReadRecords{kind_, kept_.version},
                   {.access = Access::full(), .deadline = deadline}, std::move(on_read));
}

void RecordCache::write(const std::string& name, std::optional<std::string> value,
                        const RequestContext& context, const Done<bool>& done,
                        std::optional<std::string> only_if) {
  const auto on_written = [this, done](const Result<response::RecordWritten>& written) {
    read_at_ = true_at_ = std::nullopt;
    done(written.map([](response::RecordWritten reply) { return reply.existed; }));
  };
  shards_.when_founded(
      context, done,
      [=, this, write = request::WriteRecord{{kind_, name}, std::move(value), std::move(only_if)}] {
        shards_.to_shard(records_shard, write, context, on_written);
      });
}

}  // namespace bloomery
