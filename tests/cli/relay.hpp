#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/support/tcp.hpp"

namespace bloomery::test {

// Stands before a server for one connection at a time.
class Relay {
 public:
  // Each sees the bytes before they are passed on. If it says false, the relay hangs up instead.
  struct Hooks {
    std::function<bool(std::string_view)> request = [](std::string_view) { return true; };
    std::function<bool(std::string_view)> reply = [](std::string_view) { return true; };
  };

  Relay(std::uint16_t server_port, Hooks hooks) : server_port_(server_port), hooks_(std::move(hooks)) {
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
        if (size <= 0) return;
        const std::string_view bytes{request.data(), static_cast<std::size_t>(size)};
        if (!hooks_.request(bytes) || !server.send(bytes)) return;
      }
      if (!server.is_readable()) continue;
      const std::string reply = server.receive().value_or("");
      if (reply.empty() || !hooks_.reply(reply)) return;
      send(client.descriptor(), reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }

  std::uint16_t server_port_;
  Hooks hooks_;
  FreePort port_;
  Socket listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), false};
  std::jthread thread_;
};

}  // namespace bloomery::test
