#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "common/base/limits.hpp"
#include "common/net/http/clients.hpp"

namespace bloomery::http {

// Whether a heavy client has had company lately: another client, or a much lighter connection. The loops of a
// server share it, as one loop's requests also run on the others. Races between them only shift a few turns.
class Contention {
 public:
  static constexpr Duration memory = 500ms;

  // Of each request, with the usage of its connection.
  void note_heavy(std::uint64_t client, std::uint64_t usage, Instant now);
  void note_company(std::uint64_t client, std::uint64_t usage, Instant now);

  [[nodiscard]] bool holds(Instant now) const { return now < until_.load(std::memory_order_relaxed); }

 private:
  std::atomic<Usage> busiest_flow_;  // of heavy clients
  std::atomic<std::uint64_t> its_client_ = 0;
  std::atomic<Instant> until_;
};

// Decides when the requests of one loop start. Those of light clients start at once, and so do all while
// there is no contention. The rest start by start-time fair queueing among their clients: a few in each turn
// of the loop, so that turns stay short, and a window for each client, so that the shards' queues do.
class FairQueue {
 public:
  // A byte costs about a nanosecond, and a request as much as this many.
  static constexpr std::size_t request_cost = 4 * limits::kib;
  static constexpr std::size_t heavy_usage = 2 * limits::mib;  // about a hundredth of a loop's time
  static constexpr std::size_t turn_cost = 32 * limits::kib;
  static constexpr std::size_t window_bytes = 256 * limits::kib;
  // After this, and more for many bytes, a full window is taken to wait for a shard that does not answer.
  static constexpr Duration window_timeout = 20ms;
  // Nothing interrupts a request. So after a larger one its client rests, and the loop is mostly free for
  // others.
  static constexpr std::size_t large_request_bytes = limits::mib;

  struct Work {
    std::size_t new_bytes = 0;  // of input, that no earlier one has paid for
    std::size_t bytes = 0;      // that may reach the shards
    bool is_company = true;     // not a probe or a stranger, for whose sake nobody is slowed
  };

  explicit FairQueue(std::shared_ptr<Contention> contention) : contention_(std::move(contention)) {}

  // If this is false, wait() follows at once. Its flow must last until `start` is called or destroyed.
  [[nodiscard]] bool try_start(Flow& flow, const Work& work, Instant now);
  void wait(Flow& flow, std::function<void()> start);
  void withdraw(Flow& flow);  // of one that waits

  // Does nothing unless a request of the flow has started. It seldom reads the clock.
  void finish(Flow& flow, std::size_t reply_bytes, const Clock& clock);

  // Once in each turn of the loop, after its reads. False if none can start until one finishes or time
  // passes.
  bool run_turn(Instant now);

  [[nodiscard]] bool empty() const { return waiting_.empty(); }
  void clear();

  // By its earlier requests.
  [[nodiscard]] static bool is_heavy(const Flow& flow, Instant now);

 private:
  [[nodiscard]] Client* next_client(Instant now, bool only_light);
  void start_next(Client& client, Instant now);
  static void begin(Flow& flow, Instant now);

  std::shared_ptr<Contention> contention_;
  std::vector<Client*> waiting_;  // few, as each has lately taken a hundredth of the loop
  std::uint64_t virtual_time_ = 0;
  bool light_started_ = false;  // since the last turn
  bool yielded_ = false;        // the last turn started no heavy request, so that a light one ends sooner
};

}  // namespace bloomery::http
