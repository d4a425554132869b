#pragma once

#include <array>
#include <functional>
#include <optional>
#include <utility>

#include "bench/client/protocol.hpp"
#include "bench/client/units.hpp"
#include "common/base/limits.hpp"
#include "common/net/asio.hpp"
#include "common/net/client/socket_io.hpp"
#include "common/net/dial.hpp"

namespace bloomery::bench {

// A connection with one request in flight. It dials when it must, and moves on to the next endpoint when its
// own fails. It belongs to its loop, and must last for as long as that runs.
class Link {
 public:
  // `number` picks its first endpoint.
  Link(EventLoop& loop, const Options& options, const Protocol& protocol, TlsContext tls, std::size_t number)
      : loop_(loop),
        options_(options),
        protocol_(protocol),
        tls_(std::move(tls)),
        greeting_(protocol.greeting()),
        place_(number),
        socket_(loop.context()),
        sleep_(loop.context()),
        watchdog_(loop.context()) {}

  // Where the next request will go.
  [[nodiscard]] const Endpoint& endpoint() const {
    return options_.endpoints[place_ % options_.endpoints.size()];
  }

  // Sends once. `request` must last until `done` runs, which is later. Any failure is the reply's error.
  void send(std::string_view request, std::function<void(Reply&)> done) {
    done_ = std::move(done);
    const Instant now = boot_clock().now();
    if (now - std::exchange(sent_at_, now) > longest_idle) close();
    if (stream_) {
      start(request);
      return;
    }
    dial(loop_, to_string(endpoint().address), {.connect_timeout = options_.timeout},
         [this, request](Result<Socket> socket) {
           if (!socket) {
             give_up(socket.error().message);
             return;
           }
           open(*std::move(socket));
           if (!greeting_.empty()) after_greeting_ = request;
           start(greeting_.empty() ? request : greeting_);
         });
  }

  // Not while a request is in flight.
  void sleep(Duration time, std::function<void()> done) {
    sleep_.expires_after(time);
    sleep_.async_wait([done = std::move(done)](error_code /*never_cancelled*/) { done(); });
  }

 private:
  using error_code = boost::system::error_code;

  // Well before the server would close it, perhaps just as a request is on its way.
  static constexpr Duration longest_idle = limits::connection_idle / 2;
  static constexpr Duration watchdog_period = 100ms;

  static std::string describe(const error_code& error) {
    const bool is_of_tls =
        error != boost::asio::error::eof && error.category() != boost::system::system_category();
    if (!is_of_tls) return "the connection was closed";
    const std::string text = error.message();
    return text + (text.find("certificate is refused") != text.npos ? "; see --ca-file" : "");
  }

  void open(Socket socket) {
    socket_ = adopt(loop_, std::move(socket));
    stream_.emplace(socket_.native_handle(), endpoint().is_tls ? tls_ : TlsContext{},
                    endpoint().address.host);
    reader_ = protocol_.reader();
    watch();
  }

  void close() {
    error_code ignored;
    stream_.reset();
    after_greeting_.reset();
    socket_.close(ignored);
    watchdog_.cancel();
  }

  // A timer for each request would cost a system call.
  void watch() {
    watchdog_.expires_after(std::max(watchdog_period, options_.timeout / 16));
    watchdog_.async_wait([this](error_code cancelled) {
      if (cancelled) return;
      error_code ignored;
      if (done_ && boot_clock().now() - sent_at_ >= options_.timeout) socket_.cancel(ignored);
      watch();
    });
  }

  void start(std::string_view request) {
    unsent_ = request;
    reply_.clear();
    write();
  }

  void when(SocketIo::Wait wait, void (Link::*step)()) {
    const auto ready = wait == SocketIo::Wait::readable ? TcpSocket::wait_read : TcpSocket::wait_write;
    socket_.async_wait(ready, [this, step](error_code cancelled) {
      if (cancelled) {
        give_up(fmt::format("no reply in {}", readable(options_.timeout)));
      } else {
        (this->*step)();
      }
    });
  }

  void write() {
    while (!unsent_.empty()) {
      const SocketIo::Step step = stream_->write(unsent_);
      // A server that refused the request and hung up may have said why.
      if (step.error) return loop_.post([this, cause = describe(step.error)] { read_or(cause); });
      if (step.wait != SocketIo::Wait::no) return when(step.wait, &Link::write);
      unsent_.remove_prefix(step.bytes);
    }
    when(SocketIo::Wait::readable, &Link::read);
  }

  void read() { read_or({}); }

  void read_or(const std::string& write_failure) {
    thread_local std::array<char, 64 * limits::kib> buffer;
    for (Result<bool> is_whole = false; !*is_whole;) {
      const SocketIo::Step step = stream_->read(buffer);
      if (step.bytes == 0 && !write_failure.empty()) return give_up(write_failure);
      if (step.error) return give_up(describe(step.error));
      if (step.wait != SocketIo::Wait::no) return when(step.wait, &Link::read);
      is_whole = reader_->read({buffer.data(), step.bytes}, reply_);
      if (!is_whole) return give_up(is_whole.error().message);
    }
    if (after_greeting_ && reply_.error.empty()) {
      start(*std::exchange(after_greeting_, std::nullopt));
      return;
    }
    if (reply_.closes || after_greeting_ || !unsent_.empty()) close();
    deliver();
  }

  void give_up(std::string_view cause) {
    reply_.clear();
    reply_.error = fmt::format("{}: {}", endpoint().url, cause);
    close();
    ++place_;
    deliver();
  }

  void deliver() {
    if (!reply_.error.empty()) reply_.error = printable(reply_.error);
    std::exchange(done_, nullptr)(reply_);
  }

  EventLoop& loop_;
  const Options& options_;
  const Protocol& protocol_;
  TlsContext tls_;
  std::string greeting_;
  std::size_t place_;

  TcpSocket socket_;
  Timer sleep_;
  Timer watchdog_;
  std::optional<SocketIo> stream_;
  std::unique_ptr<ReplyReader> reader_;

  Instant sent_at_;
  std::string_view unsent_;
  std::optional<std::string_view> after_greeting_;
  Reply reply_;
  std::function<void(Reply&)> done_;
};

}  // namespace bloomery::bench
