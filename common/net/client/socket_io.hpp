#pragma once

#include <sys/socket.h>

#include <boost/asio/error.hpp>
#include <cerrno>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/net/tls.hpp"

namespace bloomery {

// A socket that it does not own, plain or with TLS, for a client that does its own waiting. No call blocks.
class SocketIo {
 public:
  using Step = TlsSession::Step;
  using Wait = TlsSession::Wait;

  // Plain if `tls` is empty. The certificate must be for `host`.
  SocketIo(int descriptor, const TlsContext& tls, const std::string& host) : descriptor_(descriptor) {
    if (tls) tls_.emplace(tls, descriptor, host);
  }

  // The first read or write does this too.
  Step handshake() { return tls_ ? tls_->handshake() : Step{}; }

  Step read(std::span<char> space) {
    if (tls_) return tls_->read(space);
    return step_of(recv(descriptor_, space.data(), space.size(), MSG_DONTWAIT), Wait::readable);
  }

  Step write(std::string_view bytes) {
    // NOLINTNEXTLINE(*-const-cast): iovec has no constant form
    const iovec piece{const_cast<char*>(bytes.data()), bytes.size()};
    if (tls_) return tls_->write({&piece, 1});
    return step_of(send(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL),
                   Wait::writable);
  }

 private:
  static Step step_of(ssize_t result, Wait wait) {
    if (result > 0) return {.bytes = static_cast<std::size_t>(result)};
    if (result == 0) return {.error = boost::asio::error::eof};
    if (errno == EAGAIN) return {.wait = wait};
    return {.error = {errno, boost::system::system_category()}};
  }

  int descriptor_;
  std::optional<TlsSession> tls_;
};

}  // namespace bloomery
