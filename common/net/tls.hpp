#pragma once

#include <sys/uio.h>

#include <boost/system/error_code.hpp>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "common/base/error.hpp"

struct ssl_st;      // NOLINT(*-identifier-naming): OpenSSL's
struct ssl_ctx_st;  // NOLINT(*-identifier-naming)

namespace bloomery {

// PEM files: a certificate, followed by any that lead to its authority, and its key.
struct TlsIdentity {
  std::filesystem::path cert;
  std::filesystem::path key;
};

// How one side speaks TLS, 1.2 or later. One that is made by default means plain TCP. Copies are cheap, and
// any thread may use them.
class TlsContext {
 public:
  TlsContext() = default;

  static Result<TlsContext> server(const TlsIdentity& identity);

  // Trusts only the certificates in `authorities`, or the system's if that is empty. The identity is for
  // servers that ask for one.
  static Result<TlsContext> client(const std::filesystem::path& authorities,
                                   const TlsIdentity& identity = {});

  explicit operator bool() const { return shared_ != nullptr; }

  // From now on this and all of its copies begin their sessions as `fresh` does. Refused while the
  // certificate of that is not valid yet.
  [[nodiscard]] Result<void> replace(const TlsContext& fresh) const;

 private:
  friend class TlsSession;

  struct Shared;

  explicit TlsContext(std::shared_ptr<ssl_ctx_st> context);
  [[nodiscard]] std::shared_ptr<ssl_ctx_st> current() const;

  std::shared_ptr<Shared> shared_;
};

// TLS on a socket that it does not own. No call blocks, and reads and writes shake hands first if need be.
// Channel puts it on an event loop.
class TlsSession {
 public:
  enum class Wait : std::uint8_t { no, readable, writable };

  // One of: progress, an error (asio::error::eof at the end of input), or what to wait for before trying
  // again.
  struct Step {
    std::size_t bytes = 0;
    boost::system::error_code error;
    Wait wait = Wait::no;
  };

  // A client accepts only a certificate for `host`, a name or an IP address. A server ignores it.
  TlsSession(const TlsContext& context, int descriptor, const std::string& host = {});
  ~TlsSession();
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;

  Step handshake();
  Step read(std::span<char> space);

  // The next write must start with all the bytes that this one left, though they may have moved.
  Step write(std::span<const iovec> pieces);

  // Tells the other side that no more will come, if that can be done at once.
  void send_close_notify();

  // Bytes that were taken from the socket and not yet read.
  [[nodiscard]] bool holds_input() const;

  // After the handshake: bytes that only the two ends of this connection share.
  [[nodiscard]] std::string binding() const;

 private:
  struct Transport;

  Step step_after(int result, std::size_t bytes);

  ssl_st* ssl_;
  int descriptor_;
  int socket_error_ = 0;
  boost::system::error_code failure_;  // once set, OpenSSL must not be asked again
};

// What a handshake gives when the other side speaks something else.
[[nodiscard]] bool is_not_tls(const boost::system::error_code& error);

// What a server's read gives when the client speaks HTTP without TLS.
[[nodiscard]] bool is_plain_http(const boost::system::error_code& error);

}  // namespace bloomery
