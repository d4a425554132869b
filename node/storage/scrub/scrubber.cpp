#include "node/storage/scrub/scrubber.hpp"

#include <algorithm>
#include <utility>

#include "common/base/limits.hpp"
#include "node/storage/checkpoint/checkpoint_format.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

constexpr std::string_view bookmark_key = "scrub";
constexpr Duration bookmark_period = 1s;
constexpr Duration acknowledgement_wait = 500ms;
constexpr Duration rest_after_failure = 5s;
constexpr Duration longest_scrub_rest = 1min;  // as the time of day may jump

// It reads faster only if a pass would otherwise take more than half the period. Whatever that asks for, a
// disk that is slow or busy gets longer rests.
constexpr double usual_bytes_per_second = 8 * limits::mib;
constexpr int rest_per_read = 9;

}  // namespace

Scrubber::Scrubber(Parts parts)
    : parts_(std::move(parts)),
      progress_(unseal<ScrubProgress>(bookmark_key, parts_.bookmark.load()).value_or(ScrubProgress{})),
      saved_at_(parts_.clock.now()) {
  if (progress_.shard >= parts_.shards) progress_ = {};
}

Duration Scrubber::step() {
  if (suspect_ && acknowledged_) move_past(std::exchange(suspect_, std::nullopt).value_or(ScrubbedSlice{}));
  if (!suspect_) {
    if (!progress_.under_way) {
      if (const Duration left = until_next_pass(); left > 0s) return std::min(left, longest_scrub_rest);
      progress_.under_way = true;
      progress_.began_at = parts_.clock.unix_time();
    }
    const Instant began = parts_.clock.now();
    ScrubbedSlice slice = scrub_slice(parts_.pages, progress_.shard, progress_.next_key, parts_.slice_bytes);
    if (slice.postponed) return rest_after_failure;
    bytes_read_ += slice.bytes;
    if (!slice.damage) {
      const Duration rest = rest_after(slice.bytes, parts_.clock.now() - began);
      move_past(std::move(slice));
      return rest;
    }
    if (slice.damage->lasting) {
      progress_.lasting_damage_at = parts_.clock.unix_time();
      save();
    }
    suspect_ = std::move(slice);
    acknowledged_ = false;
  }
  if (suspect_->damage)
    parts_.on_suspicion(progress_.shard, suspect_->damage->from, [this] { acknowledged_ = true; });
  return acknowledgement_wait;
}

Duration Scrubber::until_next_pass() const {
  const UnixTime now = parts_.clock.unix_time();
  if (progress_.finished_at == UnixTime{} || now < progress_.began_at) return 0s;
  return progress_.began_at + parts_.period - now;
}

Duration Scrubber::rest_after(std::uint64_t bytes, Duration took) const {
  using Seconds = std::chrono::duration<double>;
  const double needed = 2 * static_cast<double>(progress_.last_pass_bytes) / Seconds{parts_.period}.count();
  const Seconds paced{static_cast<double>(bytes) / std::max(usual_bytes_per_second, needed)};
  return std::clamp<Duration>(std::max(std::chrono::ceil<Duration>(paced) - took, rest_per_read * took), 1ms,
                              longest_scrub_rest);
}

void Scrubber::move_past(ScrubbedSlice slice) {
  progress_.bytes += slice.bytes;
  if (!slice.next) ++progress_.shard;
  progress_.next_key = std::move(slice.next).value_or("");
  if (progress_.shard == parts_.shards) {
    progress_ = {.began_at = progress_.began_at,
                 .finished_at = parts_.clock.unix_time(),
                 .last_pass_bytes = progress_.bytes,
                 .lasting_damage_at = progress_.lasting_damage_at};
    save();
  } else if (parts_.clock.now() >= saved_at_ + bookmark_period) {
    save();
  }
}

void Scrubber::save() {
  ScrubProgress stored = progress_;
  // It would keep a filter's name on the disk after a drop.
  if (stored.next_key.starts_with(checkpoint::catalog_entry_tag)) stored.next_key.clear();
  parts_.bookmark.save(seal(bookmark_key, stored));
  saved_at_ = parts_.clock.now();
}

}  // namespace bloomery::node
