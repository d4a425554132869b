#include "node/server/scrub_thread.hpp"

#include <utility>

namespace bloomery::node {

ScrubThread::ScrubThread(Scrubber::Parts parts, Threads& threads)
    : shards_(parts.shards),
      scrubber_(std::move(parts)),
      lasting_damage_(metrics::scrub_sst_damage),
      thread_(threads.start("scrub", [this] { return step(); })) {}

void ScrubThread::stop() {
  if (stopping_.exchange(true)) return;
  thread_->wake();
  thread_->join();
  if (scrubber_.progress().under_way) scrubber_.save();
}

std::optional<Duration> ScrubThread::step() {
  if (stopping_) return std::nullopt;
  const std::uint64_t before = scrubber_.bytes_read();
  const Duration rest = scrubber_.step();
  const ScrubProgress& progress = scrubber_.progress();
  bytes_.add(scrubber_.bytes_read() - before);
  progress_.set(progress.under_way ? static_cast<double>(progress.shard) / shards_ : 1);
  finished_.set(std::chrono::duration<double>{progress.finished_at.time_since_epoch()}.count());
  lasting_damage_.set(std::chrono::duration<double>{progress.lasting_damage_at.time_since_epoch()}.count());
  return rest;
}

}  // namespace bloomery::node
