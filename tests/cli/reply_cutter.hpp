#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/support/tcp.hpp"

namespace bloomery::test {

// Stands before a server for one connection at a time, and hangs up in place of the first reply that holds
// `text`. The server has then done the work, and the client cannot know.
class ReplyCutter {
 public:
  ReplyCutter(std::uint16_t server_port, std::string text)
      : server_port_(server_port), text_(std::move(text)) {
    const int on = 1;
    const sockaddr_in address{AF_INET, htons(port_.number()), {htonl(INADDR_LOOPBACK)}, {}};
    setsockopt(listener_.descriptor(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener_.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener_.descriptor(), 4) != 0) {
      throw std::runtime_error{"cannot listen"};
    }
    thread_ = std::jthread{[this](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        if (is_readable(listener_))
          relay(Socket{accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC), false}, stop);
      }
    }};
  }

  [[nodiscard]] std::string url() const { return "http://" + port_.address(); }
  [[nodiscard]] bool has_cut() const { return has_cut_; }

 private:
  static bool is_readable(const Socket& socket) {
    pollfd interest{.fd = socket.descriptor(), .events = POLLIN};
    return poll(&interest, 1, 2) > 0;
  }

  void relay(const Socket& client, const std::stop_token& stop) {
    TcpClient server{server_port_};
    std::array<char, 4096> request{};
    while (!stop.stop_requested()) {
      if (is_readable(client)) {
        const ssize_t size = recv(client.descriptor(), request.data(), request.size(), 0);
        if (size <= 0 || !server.send({request.data(), static_cast<std::size_t>(size)})) return;
      }
      if (!server.is_readable()) continue;
      const std::string reply = server.receive().value_or("");
      if (reply.empty() || (reply.find(text_) != reply.npos && !has_cut_.exchange(true))) return;
      send(client.descriptor(), reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }

  std::uint16_t server_port_;
  std::string text_;
  FreePort port_;
  Socket listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), false};
  std::atomic<bool> has_cut_ = false;
  std::jthread thread_;
};

}  // namespace bloomery::test
