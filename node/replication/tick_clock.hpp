#pragma once

#include <algorithm>
#include <utility>

#include "node/replication/options.hpp"

namespace bloomery::node {

// A thread's time, real and as its ticks count it.
class TickClock {
 public:
  explicit TickClock(const Clock& clock) : clock_(clock), ticked_at_(clock.now()) {}

  // Every timing::tick.
  void tick() {
    const Instant real = now();
    awake_ += std::min(real - std::exchange(ticked_at_, real), longest_tick);
    heartbeat_due_ = real >= next_heartbeat_;
    if (heartbeat_due_) next_heartbeat_ = real + timing::heartbeat - timing::tick / 2;
  }

  [[nodiscard]] Instant now() const { return clock_.now(); }
  [[nodiscard]] UnixTime unix_time() const { return clock_.unix_time(); }

  // Moves with the ticks, and hardly at all while the process is held up, so that others are not blamed for
  // our own pause. Leases never use it.
  [[nodiscard]] Instant awake() const { return awake_; }
  [[nodiscard]] Duration since(Instant then) const { return awake_ - then; }
  [[nodiscard]] bool heartbeat_due() const { return heartbeat_due_; }

 private:
  // A longer gap between ticks is a pause of this process.
  static constexpr Duration longest_tick = 5 * timing::tick;

  const Clock& clock_;
  Instant ticked_at_;
  Instant awake_{1h};
  Instant next_heartbeat_;
  bool heartbeat_due_ = false;
};

}  // namespace bloomery::node
