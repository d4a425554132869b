#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <boost/asio/error.hpp>
#include <cerrno>

#include "common/base/invariant.hpp"
#include "common/net/tls.hpp"

namespace bloomery {
namespace {

constexpr std::size_t record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;

bool means_not_tls(int reason) {
  return reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST;
}

// A value is OpenSSL's error, or minus its reason for not trusting a certificate.
class TlsCategory final : public boost::system::error_category {  // NOLINT(*-virtual-class-destructor)
 public:
  [[nodiscard]] const char* name() const noexcept override { return "tls"; }

  [[nodiscard]] std::string message(int value) const override {
    if (value < 0)
      return std::string{"TLS: its certificate is refused: "} + X509_verify_cert_error_string(-value);
    const auto error = static_cast<unsigned>(value);
    if (means_not_tls(ERR_GET_REASON(error))) return "the other side does not speak TLS";
    const char* text = ERR_reason_error_string(error);
    return std::string{"TLS: "} + (text != nullptr ? text : "unknown failure");
  }
};

const TlsCategory tls_category;

int reason_of(const boost::system::error_code& error) {
  const bool is_openssls = error.category() == tls_category && error.value() > 0;
  return is_openssls ? ERR_GET_REASON(static_cast<unsigned>(error.value())) : 0;
}

// The record that starts `skipped` bytes into `pieces`. Short pieces are joined in `joined`.
std::string_view next_record(std::span<const iovec> pieces, std::size_t skipped, std::span<char> joined) {
  std::size_t size = 0;
  for (const iovec& piece : pieces) {
    const std::string_view whole{static_cast<const char*>(piece.iov_base), piece.iov_len};
    const std::string_view part = whole.substr(std::min(skipped, whole.size()), record_bytes - size);
    if (part.size() == record_bytes) return part;
    skipped -= std::min(skipped, whole.size());
    std::ranges::copy(part, joined.subspan(size).begin());
    size += part.size();
    if (size == record_bytes) break;
  }
  return {joined.data(), size};
}

}  // namespace

// OpenSSL's own way to a socket would raise SIGPIPE, and block unless the socket was told not to.
struct TlsSession::Transport {
  static TlsSession& session_of(BIO* bio) { return *static_cast<TlsSession*>(BIO_get_data(bio)); }

  static int outcome(BIO* bio, ssize_t bytes, int direction) {
    const int error = bytes < 0 ? errno : 0;
    BIO_clear_retry_flags(bio);
    if (error == EAGAIN) BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    session_of(bio).socket_error_ = error;
    return static_cast<int>(bytes);
  }

  static const BIO_METHOD* method() {
    static const BIO_METHOD* const shared = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "bloomery socket");
      BIO_meth_set_read(made, [](BIO* bio, char* data, int size) {
        const int socket = session_of(bio).descriptor_;
        return outcome(bio, recv(socket, data, static_cast<std::size_t>(size), MSG_DONTWAIT), BIO_FLAGS_READ);
      });
      BIO_meth_set_write(made, [](BIO* bio, const char* data, int size) {
        const int socket = session_of(bio).descriptor_;
        return outcome(bio, send(socket, data, static_cast<std::size_t>(size), MSG_DONTWAIT | MSG_NOSIGNAL),
                       BIO_FLAGS_WRITE);
      });
      BIO_meth_set_ctrl(made, [](BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
        return command == BIO_CTRL_FLUSH ? 1L : 0L;
      });
      return made;
    }();
    return shared;
  }
};

TlsSession::TlsSession(const TlsContext& context, int descriptor, const std::string& host)
    : ssl_(SSL_new(context.current().get())), descriptor_(descriptor) {
  BIO* bio = BIO_new(Transport::method());
  INVARIANT(ssl_ != nullptr && bio != nullptr);
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_, bio, bio);
  if (SSL_is_server(ssl_) != 0) {
    SSL_set_accept_state(ssl_);
    return;
  }
  SSL_set_connect_state(ssl_);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl_), host.c_str()) == 1) return;
  SSL_set_hostflags(ssl_, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // To OpenSSL, no host means any host.
  if (host.empty() || SSL_set1_host(ssl_, host.c_str()) != 1 ||
      SSL_set_tlsext_host_name(ssl_, host.c_str()) != 1) {
    failure_ = {-X509_V_ERR_HOSTNAME_MISMATCH, tls_category};
  }
}

TlsSession::~TlsSession() { SSL_free(ssl_); }

TlsSession::Step TlsSession::step_after(int result, std::size_t bytes) {
  if (result > 0) return {.bytes = bytes};
  const int kind = SSL_get_error(ssl_, result);
  if (kind == SSL_ERROR_WANT_READ) return {.wait = Wait::readable};
  if (kind == SSL_ERROR_WANT_WRITE) return {.wait = Wait::writable};
  // Everything that we carry states its own length, so an end without a goodbye cannot pass for a whole
  // message.
  if (kind == SSL_ERROR_ZERO_RETURN || (kind == SSL_ERROR_SYSCALL && socket_error_ == 0)) {
    return {.error = boost::asio::error::eof};
  }
  if (kind == SSL_ERROR_SYSCALL) {
    failure_ = {socket_error_, boost::system::system_category()};
  } else if (const long distrust = SSL_get_verify_result(ssl_); distrust != X509_V_OK) {
    failure_ = {-static_cast<int>(distrust), tls_category};
  } else {
    failure_ = {std::max(1, static_cast<int>(ERR_peek_error())), tls_category};
  }
  return {.error = failure_};
}

TlsSession::Step TlsSession::handshake() {
  if (failure_) return {.error = failure_};
  ERR_clear_error();
  return step_after(SSL_do_handshake(ssl_), 0);
}

TlsSession::Step TlsSession::read(std::span<char> space) {
  if (failure_ || space.empty()) return {.error = failure_};
  ERR_clear_error();
  std::size_t bytes = 0;
  const int result = SSL_read_ex(ssl_, space.data(), space.size(), &bytes);
  return step_after(result, bytes);
}

TlsSession::Step TlsSession::write(std::span<const iovec> pieces) {
  // Bounds the time that one connection takes from the others of its loop.
  constexpr std::size_t most_bytes = 16 * record_bytes;
  if (failure_) return {.error = failure_};
  ERR_clear_error();
  std::array<char, record_bytes> joined;  // NOLINT(*-member-init): next_record() fills what it uses
  std::size_t sent = 0;
  while (sent < most_bytes) {
    const std::string_view record = next_record(pieces, sent, joined);
    if (record.empty()) break;
    std::size_t bytes = 0;
    const int result = SSL_write_ex(ssl_, record.data(), record.size(), &bytes);
    if (result <= 0) {
      const Step stopped = step_after(result, 0);
      return sent == 0 ? stopped : Step{.bytes = sent};
    }
    sent += bytes;
  }
  return {.bytes = sent};
}

void TlsSession::send_close_notify() {
  if (!failure_ && SSL_is_init_finished(ssl_) != 0) SSL_shutdown(ssl_);
}

bool TlsSession::holds_input() const { return SSL_has_pending(ssl_) != 0; }

std::string TlsSession::binding() const {
  constexpr std::string_view label = "EXPORTER-Channel-Binding";
  std::array<unsigned char, 32> bytes{};
  const int result =
      SSL_export_keying_material(ssl_, bytes.data(), bytes.size(), label.data(), label.size(), nullptr, 0, 0);
  INVARIANT(result == 1);
  return {bytes.begin(), bytes.end()};
}

bool is_not_tls(const boost::system::error_code& error) { return means_not_tls(reason_of(error)); }

bool is_plain_http(const boost::system::error_code& error) { return reason_of(error) == SSL_R_HTTP_REQUEST; }

}  // namespace bloomery
