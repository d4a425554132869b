#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "cli/client/commands.hpp"
#include "common/net/acceptor.hpp"
#include "common/net/tls.hpp"

namespace bloomery {

// A blocking connection, plain or with TLS. It reads while it waits to write, so neither side can hold up the
// other.
class RouterLink {
 public:
  static Result<std::unique_ptr<RouterLink>> open(const ClientOptions& options);
  explicit RouterLink(Socket socket) : socket_(std::move(socket)) {}

  // A failure shows in the reads that follow, after whatever the router had to say.
  void write(std::string_view bytes, Duration timeout);

  // Waits until there is more input.
  Result<void> read(Duration timeout);

  // Whether there is input, or the connection has ended. Does not wait.
  [[nodiscard]] bool has_news();

  [[nodiscard]] std::string& input() { return input_; }

 private:
  Result<void> shake_hands(const ClientOptions& options);
  TlsSession::Step read_some();
  TlsSession::Step write_some(std::string_view bytes);

  Socket socket_;
  std::unique_ptr<TlsSession> tls_;
  std::string input_;
  std::optional<std::string> ended_;  // why no more can be written
};

}  // namespace bloomery
