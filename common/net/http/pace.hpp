#pragma once

#include <algorithm>
#include <cstddef>

#include "common/net/http/connection.hpp"

namespace bloomery::http {

// How long a connection may still wait for its client. Bytes that move earn it more time.
class Pace {
 public:
  explicit Pace(const Worker& worker) : worker_(worker) {}

  void begin(Duration timeout) {
    moved_at_ = worker_.now;
    deadline_ = worker_.after(worker_.stopping ? worker_.options.stop_timeout : timeout);
  }

  void moved(std::size_t bytes) {
    moved_at_ = worker_.now;
    if (worker_.stopping) return;
    const Duration earned = Duration{1s} * static_cast<Duration::rep>(bytes) /
                            static_cast<Duration::rep>(worker_.options.slowest_bytes_per_second);
    deadline_ = std::min(deadline_ + earned, worker_.after(worker_.options.transfer_timeout));
  }

  // Between two pieces of a stream: the time that the handler took since the last byte is not the client's.
  void resume() {
    deadline_ += rested();
    moved_at_ = worker_.now;
    if (worker_.stopping) hurry();
  }

  void hurry() { deadline_ = std::min(deadline_, worker_.streams_end); }
  void end() { deadline_ = worker_.now; }

  [[nodiscard]] bool overdue() const { return worker_.now >= deadline_; }
  [[nodiscard]] Duration rested() const { return worker_.now - moved_at_; }

 private:
  const Worker& worker_;
  Duration moved_at_{};
  Duration deadline_{};
};

}  // namespace bloomery::http
