#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/net/acceptor.hpp"
#include "common/net/tls.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {

// A loopback port that the kernel gives to no other test while this lives, even between two runs of the
// server that uses it. That server must set SO_REUSEADDR. Until it listens, connections are refused.
class FreePort {
 public:
  FreePort();

  [[nodiscard]] std::uint16_t number() const { return number_; }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(number_); }

 private:
  Socket reservation_;
  std::uint16_t number_ = 0;
};

// A blocking connection to a loopback port, for tests that choose every byte.
class TcpClient {
 public:
  // The timeout holds for each call. With `tls`, it is connected only once it has shaken hands.
  explicit TcpClient(std::uint16_t port, Duration timeout = patience, const TlsContext& tls = {});

  [[nodiscard]] bool connected() const { return connected_; }

  // False unless all of it was sent.
  bool send(std::string_view bytes);

  // The next bytes to arrive: none once the peer has closed, and nullopt after the timeout.
  std::optional<std::string> receive();

  // All that arrives until the peer closes, or nullopt if it does not.
  std::optional<std::string> receive_until_closed();

  // True if receive() would not wait.
  [[nodiscard]] bool is_readable() const;

 private:
  // Repeats `call` while it says to wait. Empty after the timeout.
  template <class Call>
  std::optional<TlsSession::Step> finish(Call call);

  Socket socket_;
  Duration timeout_;
  std::unique_ptr<TlsSession> tls_;
  bool connected_ = false;
};

}  // namespace bloomery::test
