#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "cli/flags/client_options.hpp"
#include "common/net/acceptor.hpp"
#include "common/net/client/socket_io.hpp"

namespace bloomery {

// A blocking connection, plain or with TLS. It reads while it waits to write, so neither side can hold up the
// other.
class RouterLink {
 public:
  static Result<std::unique_ptr<RouterLink>> open(const ClientOptions& options);
  RouterLink(Socket socket, const TlsContext& tls, const std::string& host)
      : socket_(std::move(socket)), io_(socket_.descriptor(), tls, host) {}

  // A failure shows in the reads that follow, after whatever the router had to say.
  void write(std::string_view bytes, Duration timeout);

  // Waits until there is more input.
  Result<void> read(Duration timeout);

  // Whether there is input, or the connection has ended. Does not wait.
  [[nodiscard]] bool is_readable();

  [[nodiscard]] std::string& input() { return input_; }

 private:
  Result<void> handshake();
  SocketIo::Step read_some();

  Socket socket_;
  SocketIo io_;
  std::string input_;
  std::optional<std::string> ended_;  // why no more can be written
};

}  // namespace bloomery
