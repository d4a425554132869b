#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "common/net/acceptor.hpp"
#include "common/net/address.hpp"
#include "common/net/client/socket_io.hpp"

namespace bloomery {

struct LinkOptions {
  Address address;
  bool tls = false;
  std::filesystem::path ca_file;  // empty: the system's authorities
  TlsIdentity identity;           // for a server that asks for one

  // For messages: what is there, and what the user gave for `address` and `ca_file`.
  std::string_view server = "a router";
  std::string_view url_flag = "--url";
  std::string_view ca_flag = "--ca-file";
};

// A blocking connection, plain or with TLS. It reads while it waits to write, so neither side can hold up the
// other.
class ServerLink {
 public:
  static Result<std::unique_ptr<ServerLink>> open(const LinkOptions& options);
  ServerLink(Socket socket, const TlsContext& tls, const std::string& host)
      : socket_(std::move(socket)), io_(socket_.descriptor(), tls, host) {}

  // A failure shows in the reads that follow, after whatever the server had to say.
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
