#pragma once

#include <netinet/tcp.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "common/net/channel.hpp"
#include "common/net/http/worker.hpp"

namespace bloomery::http {

// How long a connection may still wait for its client. Bytes that move earn it more time.
class ClientTimeout {
 public:
  explicit ClientTimeout(const Worker& worker) : worker_(worker) {}

  void begin(Duration timeout) {
    moved_at_ = worker_.now;
    deadline_ = worker_.after(worker_.stopping ? worker_.options.stop_timeout : timeout);
  }

  void moved(std::size_t bytes) {
    if (bytes == 0) return;
    moved_at_ = worker_.now;
    if (worker_.stopping) return;
    const Duration earned = Duration{1s} * static_cast<Duration::rep>(bytes) /
                            static_cast<Duration::rep>(worker_.options.slowest_bytes_per_second);
    deadline_ = std::min(deadline_ + earned, worker_.after(worker_.options.transfer_timeout));
  }

  // Between two pieces of a stream: the time that the handler took since the last byte is not the client's.
  void resume() {
    deadline_ += idle_for();
    moved_at_ = worker_.now;
    if (worker_.stopping) limit_to_stop();
  }

  void limit_to_stop() { deadline_ = std::min(deadline_, worker_.streams_end); }
  void expire() { deadline_ = worker_.now; }

  [[nodiscard]] bool expired() const { return worker_.now >= deadline_; }
  [[nodiscard]] Duration idle_for() const { return worker_.now - moved_at_; }

 private:
  const Worker& worker_;
  Duration moved_at_{};
  Duration deadline_{};
};

// A client's socket under its worker's limits, whatever protocol it speaks. It is owned by what it waits for.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // `open` is one of the worker's gauges.
  Connection(const std::shared_ptr<Worker>& worker, Socket socket, metrics::Gauge& open)
      : worker_(worker),
        open_(open),
        flow_(worker->clients, std::hash<std::string>{}(socket.remote_host())),
        channel_(worker->loop, std::move(socket), worker->options.tls),
        timeout_(*worker) {
    // Left alone, the kernel holds megabytes for each client that does not read, outside any budget.
    channel_.set_option(IPPROTO_TCP, TCP_NOTSENT_LOWAT, 128 * limits::kib);
    worker_->connections.insert(this);
    open_.add(1);
    if (worker_->nearly_full() && flow_.address_has_many_connections()) channel_.close();
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  virtual ~Connection() {
    charge(0);
    worker_->connections.erase(this);
    open_.add(-1);
  }

  // Neither destroys the connection before it returns.
  virtual void on_tick() = 0;
  virtual void on_stop() = 0;

  [[nodiscard]] Worker& worker() const { return *worker_; }
  [[nodiscard]] Channel& channel() { return channel_; }
  [[nodiscard]] ClientTimeout& timeout() { return timeout_; }

  [[nodiscard]] Flow& flow() { return flow_; }

  // The FairQueue's try_start(), wait() and finish(). The connection lasts while it waits.
  [[nodiscard]] bool try_turn(const FairQueue::Work& work, Instant now) {
    return worker_->queue.try_start(flow_, work, now);
  }
  void wait_for_turn(std::function<void()> start);
  void end_turn(std::size_t reply_bytes);

  // Whether there is a shortage, and this client is among its causes.
  [[nodiscard]] bool lacks_memory() const;
  [[nodiscard]] bool is_one_too_many() const {
    return worker_->crowded() && flow_.address_has_many_connections() && flow_.client_has_many_connections();
  }

  // A client that has none may have one of a few more.
  [[nodiscard]] bool has_room_for_stream() const {
    const std::size_t usual = worker_->options.streams;
    return worker_->streams < (flow_.client().streams == 0 ? usual + usual / 4 : usual);
  }
  void open_stream() {
    ++worker_->streams;
    ++flow_.client().streams;
  }
  void close_stream() {
    --worker_->streams;
    --flow_.client().streams;
  }

  // Sets what it holds of the budget for its replies.
  void charge(std::size_t bytes) {
    if (bytes == flow_.reply_bytes()) return;
    worker_->budget->take(bytes);
    worker_->budget->give_back(flow_.set_reply_bytes(bytes));
  }
  [[nodiscard]] bool is_charged() const { return flow_.reply_bytes() > 0; }

  // True if it has been idle for too long with something that others are short of.
  [[nodiscard]] bool should_be_evicted(bool holds_input) const {
    const bool holds_memory = holds_input || is_charged();
    return (is_one_too_many() || (holds_memory && worker_->budget->tight())) &&
           timeout_.idle_for() > worker_->options.pressed_timeout;
  }

  // A handler that calls `Method` of `part`, which is this connection or is owned by it.
  template <auto Method, class Part>
  [[nodiscard]] Channel::Handler then(Part* part) {
    return Channel::Handler::of<Method>(std::shared_ptr<Part>{shared_from_this(), part});
  }

 private:
  std::shared_ptr<Worker> worker_;
  metrics::Gauge& open_;
  Flow flow_;
  Channel channel_;
  ClientTimeout timeout_;
};

// Speaks HTTP on the socket.
void serve_http(const std::shared_ptr<Worker>& worker, Socket socket);

}  // namespace bloomery::http
