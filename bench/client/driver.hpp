#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "bench/client/link.hpp"
#include "bench/client/phases.hpp"

namespace bloomery::bench {

// The connections and their threads. One other thread calls it, and waits in each call.
class Driver {
 public:
  Driver(const Options& options, const Protocol& protocol, const Keys& keys, const TlsContext& tls);
  ~Driver();

  Reply ask(const std::function<std::string(const Endpoint&)>& request);

  // Works until the phase has no more jobs, or until `interrupted` holds and the requests in flight have
  // ended. Shows progress under `title`, and returns how long it took.
  Duration run(std::string_view title, Phase& phase, const std::function<bool()>& interrupted);

 private:
  struct Connection {
    std::size_t number;
    EventLoop& loop;
    std::unique_ptr<Link> link;
    Job job;
    Duration sent{};
    std::string request;
  };

  [[nodiscard]] Duration elapsed() const { return boot_clock().now() - start_; }
  void take_job(Connection& connection);
  void send_when_due(Connection& connection);
  void finish_job(Connection& connection, Reply& reply);

  const Options& options_;
  const Protocol& protocol_;
  const Keys& keys_;
  std::deque<EventLoop> loops_;
  std::deque<Connection> connections_;
  std::vector<std::thread> threads_;

  Instant start_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;  // for the phase and `working_`
  std::condition_variable all_done_;
  Phase* phase_ = nullptr;
  std::size_t working_ = 0;
};

}  // namespace bloomery::bench
