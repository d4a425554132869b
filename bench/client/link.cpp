#include "bench/client/link.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <utility>

#include "bench/client/units.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/net/asio.hpp"
#include "common/net/dial.hpp"

namespace bloomery::bench {
namespace {

using boost::system::error_code;

// Well before the server would close it, perhaps just as a request is on its way.
constexpr Duration longest_idle = limits::connection_idle / 2;
constexpr Duration watchdog_period = 100ms;

std::string openssl_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::strerror(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "";
}

// OpenSSL's BIO reads and writes a socket in the same way with and without TLS.
class SocketLink final : public Link {
 public:
  SocketLink(EventLoop& loop, const Options& options, const Protocol& protocol, TlsContext tls,
             std::size_t number)
      : loop_(loop),
        options_(options),
        protocol_(protocol),
        tls_(std::move(tls)),
        greeting_(protocol.greeting()),
        place_(number),
        socket_(loop.context()),
        sleep_(loop.context()),
        watchdog_(loop.context()) {}

  [[nodiscard]] const Endpoint& endpoint() const override {
    return options_.endpoints[place_ % options_.endpoints.size()];
  }

  void send(std::string_view request, std::function<void(Reply&)> done) override {
    done_ = std::move(done);
    const Instant now = boot_clock().now();
    if (now - std::exchange(sent_at_, now) > longest_idle) close();
    if (stream_) {
      start(request);
      return;
    }
    dial(loop_, to_string(endpoint().address), {.connect_timeout = options_.timeout},
         [this, request](Result<Socket> socket) {
           if (!socket) {
             give_up(socket.error().message);
             return;
           }
           open(*std::move(socket));
           if (!greeting_.empty()) after_greeting_ = request;
           start(greeting_.empty() ? request : greeting_);
         });
  }

  void sleep(Duration time, std::function<void()> done) override {
    sleep_.expires_after(time);
    sleep_.async_wait([done = std::move(done)](error_code /*never_cancelled*/) { done(); });
  }

 private:
  void open(Socket socket) {
    socket_ = adopt(loop_, std::move(socket));
    BIO_socket_nbio(socket_.native_handle(), 1);
    stream_.reset(BIO_new_socket(socket_.native_handle(), BIO_NOCLOSE));
    reader_ = protocol_.reader();
    watch();
    if (!endpoint().is_tls) return;
    stream_.reset(BIO_push(BIO_new_ssl(tls_.get(), 1), stream_.release()));
    BIO_get_ssl(stream_.get(), &session_);
    std::string host = endpoint().address.host;
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session_), host.c_str()) != 1) {
      SSL_set1_host(session_, host.c_str());
      SSL_ctrl(session_, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
    }
    ERR_clear_error();
  }

  void close() {
    error_code ignored;
    stream_.reset();
    session_ = nullptr;
    after_greeting_.reset();
    socket_.close(ignored);
    watchdog_.cancel();
  }

  // A timer for each request would cost a system call.
  void watch() {
    watchdog_.expires_after(std::max(watchdog_period, options_.timeout / 16));
    watchdog_.async_wait([this](error_code cancelled) {
      if (cancelled) return;
      error_code ignored;
      if (done_ && boot_clock().now() - sent_at_ >= options_.timeout) socket_.cancel(ignored);
      watch();
    });
  }

  void start(std::string_view request) {
    unsent_ = request;
    reply_.clear();
    write();
  }

  void when(TcpSocket::wait_type ready, void (SocketLink::*step)()) {
    socket_.async_wait(ready, [this, step](error_code cancelled) {
      if (cancelled) {
        give_up(fmt::format("no reply in {}", readable(options_.timeout)));
      } else {
        (this->*step)();
      }
    });
  }

  bool retry(void (SocketLink::*step)()) {
    if (!BIO_should_retry(stream_.get())) return false;
    when(BIO_should_read(stream_.get()) ? TcpSocket::wait_read : TcpSocket::wait_write, step);
    return true;
  }

  void write() {
    for (std::size_t written = 0; !unsent_.empty(); unsent_.remove_prefix(written)) {
      if (BIO_write_ex(stream_.get(), unsent_.data(), unsent_.size(), &written) == 1) continue;
      // A server that refused the request and hung up may have said why.
      if (!retry(&SocketLink::write)) loop_.post([this, cause = failure()] { read_or(cause); });
      return;
    }
    when(TcpSocket::wait_read, &SocketLink::read);
  }

  void read() { read_or({}); }

  void read_or(const std::string& write_failure) {
    thread_local std::array<char, 64 * limits::kib> buffer;
    for (Result<bool> is_whole = false; !*is_whole;) {
      std::size_t size = 0;
      if (BIO_read_ex(stream_.get(), buffer.data(), buffer.size(), &size) != 1) {
        if (!write_failure.empty() || !retry(&SocketLink::read)) {
          give_up(write_failure.empty() ? failure() : write_failure);
        }
        return;
      }
      is_whole = reader_->read({buffer.data(), size}, reply_);
      if (!is_whole) {
        give_up(is_whole.error().message);
        return;
      }
    }
    if (after_greeting_ && reply_.error.empty()) {
      start(*std::exchange(after_greeting_, std::nullopt));
      return;
    }
    if (reply_.closes || after_greeting_ || !unsent_.empty()) close();
    deliver();
  }

  [[nodiscard]] std::string failure() const {
    const std::string reason = openssl_error();
    const long verdict = session_ != nullptr ? SSL_get_verify_result(session_) : X509_V_OK;
    if (verdict != X509_V_OK) {
      return fmt::format("its certificate is refused: {}; see --ca-file",
                         X509_verify_cert_error_string(verdict));
    }
    return reason.empty() ? "the connection was closed" : "TLS: " + reason;
  }

  void give_up(std::string_view cause) {
    reply_.clear();
    reply_.error = fmt::format("{}: {}", endpoint().url, cause);
    close();
    ++place_;
    deliver();
  }

  void deliver() {
    if (!reply_.error.empty()) reply_.error = printable(reply_.error);
    std::exchange(done_, nullptr)(reply_);
  }

  EventLoop& loop_;
  const Options& options_;
  const Protocol& protocol_;
  TlsContext tls_;
  std::string greeting_;
  std::size_t place_;

  TcpSocket socket_;
  Timer sleep_;
  Timer watchdog_;
  std::unique_ptr<BIO, decltype(&BIO_free_all)> stream_{nullptr, BIO_free_all};
  SSL* session_ = nullptr;  // part of the stream
  std::unique_ptr<ReplyReader> reader_;

  Instant sent_at_;
  std::string_view unsent_;
  std::optional<std::string_view> after_greeting_;
  Reply reply_;
  std::function<void(Reply&)> done_;
};

}  // namespace

Result<TlsContext> make_tls_context(const std::string& ca_file) {
  TlsContext context{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if ((ca_file.empty() ? SSL_CTX_set_default_verify_paths(context.get())
                       : SSL_CTX_load_verify_file(context.get(), ca_file.c_str())) != 1) {
    return fail(ErrorCode::invalid_request, "--ca-file {}: {}", quote(ca_file), openssl_error());
  }
  return context;
}

std::unique_ptr<Link> make_link(EventLoop& loop, const Options& options, const Protocol& protocol,
                                TlsContext tls, std::size_t number) {
  return std::make_unique<SocketLink>(loop, options, protocol, std::move(tls), number);
}

}  // namespace bloomery::bench
