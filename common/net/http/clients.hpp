#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <utility>

#include "common/base/time.hpp"

namespace bloomery::http {

class Flow;

// A sum of costs that halves every tenth of a second. It fits in one atomic.
class alignas(std::uint64_t) Usage {
 public:
  [[nodiscard]] std::uint64_t at(Instant now) const;
  void set(std::uint64_t amount, Instant now);

  // Gives the new sum.
  std::uint64_t add(std::uint64_t cost, Instant now) {
    set(at(now) + cost, now);
    return amount_;
  }

 private:
  std::uint32_t period_ = 0;
  std::uint32_t amount_ = 0;
};

// A token at a source address, as one loop knows it.
struct Client {
  struct Waiter {
    Flow* flow;
    std::function<void()> start;
  };
  using Waiters = std::list<Waiter>;

  std::uint64_t id = 0;  // the same on every loop
  std::size_t flows = 0;
  std::size_t streams = 0;
  std::size_t reply_bytes = 0;  // what it holds of the budget for replies

  // The rest is the FairQueue's.
  Usage usage;
  Usage busiest_flow;
  Waiters light;  // of its light connections, which go first
  Waiters heavy;
  std::uint64_t virtual_time = 0;  // the cost that it has been served; the lowest is next
  std::size_t bytes_in_flight = 0;
  std::uint64_t window = 0;  // names the requests that those bytes count
  Instant started_at;        // its latest request
  Instant rests_until;

  [[nodiscard]] bool waits() const { return !light.empty() || !heavy.empty(); }
};

// Who is connected to one loop, so that a shortage falls on those who cause it.
class Clients {
 public:
  // Forgets those that have no connection. Until then, connecting anew does not make one light.
  void sweep();

 private:
  friend class Flow;

  std::map<std::uint64_t, Client> clients_;
  std::map<std::uint64_t, std::size_t> flows_by_address_;
  std::size_t connected_clients_ = 0;
  std::size_t flows_ = 0;
};

// One connection as a part of its client. It has at most one request at a time.
class Flow {
 public:
  // `address` is equal for equal source addresses. It begins with no token.
  Flow(Clients& clients, std::uint64_t address);
  ~Flow();
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  // Only between requests.
  void set_token(std::uint64_t token) {
    if (token == token_) return;
    leave();
    token_ = token;
    join();
  }

  [[nodiscard]] Client& client() const { return *client_; }

  // Returns what it was.
  std::size_t set_reply_bytes(std::size_t bytes) {
    client_->reply_bytes += bytes - reply_bytes_;
    return std::exchange(reply_bytes_, bytes);
  }
  [[nodiscard]] std::size_t reply_bytes() const { return reply_bytes_; }

  // Whether these have at least the mean number of connections. A lone one has.
  [[nodiscard]] bool address_has_many_connections() const;
  [[nodiscard]] bool client_has_many_connections() const;

  // Whether its latest request had to wait for its turn.
  [[nodiscard]] bool is_throttled() const { return throttled_; }

 private:
  friend class FairQueue;

  void join();
  void leave();

  Clients& clients_;
  std::uint64_t address_;
  std::uint64_t token_ = 0;
  Client* client_ = nullptr;
  std::size_t reply_bytes_ = 0;

  Usage usage_;
  bool light_ = false;  // beside the other connections of its client
  bool throttled_ = false;

  // Of its latest request.
  Instant started_at_;
  std::size_t cost_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t window_ = 0;
  bool in_flight_ = false;
  Client::Waiters::iterator place_;  // while it waits
};

}  // namespace bloomery::http
