#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "common/base/error.hpp"
#include "common/net/address.hpp"
#include "common/net/event_loop.hpp"

namespace bloomery {

// Owns a TCP socket that no loop has taken yet. adopt(), in asio.hpp, gives it to one.
class Socket {
 public:
  Socket(int descriptor, bool is_ipv6) : descriptor_(descriptor), is_ipv6_(is_ipv6) {}
  Socket(Socket&& other) noexcept : descriptor_(other.release()), is_ipv6_(other.is_ipv6_) {}
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] bool is_ipv6() const { return is_ipv6_; }
  [[nodiscard]] std::string remote_host() const;  // an IP address, for the log
  int release() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_;
  bool is_ipv6_;
};

// A listening port. Clients that connect between listen() and start() wait in the kernel's queue.
class Acceptor {
 public:
  // Called on the thread of the loop that it names. The socket is non-blocking and has TCP_NODELAY.
  using OnAccept = std::function<void(EventLoop&, Socket)>;

  // Port 0 takes any free port. A name with addresses of both kinds is bound to its IPv4 one.
  static Result<Acceptor> listen(const Address& address);

  Acceptor(Acceptor&&) noexcept = default;
  Acceptor& operator=(Acceptor&&) = delete;
  ~Acceptor() { stop(); }

  // The host as it was given, and the port that was bound.
  [[nodiscard]] const Address& address() const;
  [[nodiscard]] std::uint16_t port() const { return address().port; }

  // Accepts on the first loop and hands the sockets to all of them in turn. Call it once, from any thread.
  void start(std::vector<EventLoop*> loops, OnAccept on_accept);

  // From any thread. New clients are refused at once; an on_accept under way on another thread finishes.
  void stop();

 private:
  struct State;
  class Accepting;

  explicit Acceptor(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace bloomery
