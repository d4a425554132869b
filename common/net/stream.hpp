#pragma once

#include <array>
#include <boost/asio/post.hpp>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "common/net/asio.hpp"
#include "common/net/tls.hpp"

// For source files only, like asio.hpp.
namespace bloomery {

// A TCP connection, plain or with TLS, that Beast's client takes for a stream; servers use Channel. Handlers
// are callbacks that keep it alive, and it must not move while one waits. Without TLS each call is the
// socket's own.
//
// The first read or write shakes hands. Whoever reads and writes at once calls async_handshake() before.
class Stream {
 public:
  using executor_type = Executor;  // NOLINT(*-identifier-naming): Asio's
  using Failure = boost::system::error_code;

  // Plain if `tls` is empty. A client names the host that the certificate must be for.
  explicit Stream(TcpSocket socket, const TlsContext& tls = {}, const std::string& host = {});

  [[nodiscard]] Executor get_executor() { return socket_.get_executor(); }
  [[nodiscard]] bool is_open() const { return socket_.is_open(); }

  [[nodiscard]] TcpSocket& socket() { return socket_; }

  // handler(Failure, std::size_t), as for the other two. Without TLS it succeeds.
  template <class Handler>
  void async_handshake(Handler&& handler) {
    attempt([](TlsSession& tls) { return tls.handshake(); }, std::forward<Handler>(handler));
  }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    if (!tls_) return socket_.async_read_some(buffers, std::forward<Handler>(handler));
    const iovec first = pieces_of(buffers).front();
    attempt(
        [first](TlsSession& tls) { return tls.read({static_cast<char*>(first.iov_base), first.iov_len}); },
        std::forward<Handler>(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    if (!tls_) return socket_.async_write_some(buffers, std::forward<Handler>(handler));
    attempt([pieces = pieces_of(buffers)](TlsSession& tls) { return tls.write(pieces); },
            std::forward<Handler>(handler));
  }

  void close();

 private:
  using Pieces = std::array<iovec, 8>;

  template <class Buffers>
  static Pieces pieces_of(const Buffers& buffers) {
    Pieces pieces{};
    std::size_t count = 0;
    const auto end = boost::asio::buffer_sequence_end(buffers);
    for (auto next = boost::asio::buffer_sequence_begin(buffers); next != end && count < pieces.size();
         ++next) {
      const boost::asio::const_buffer buffer = *next;
      // NOLINTNEXTLINE(*-const-cast): iovec has no constant form
      if (buffer.size() > 0) pieces[count++] = {const_cast<void*>(buffer.data()), buffer.size()};
    }
    return pieces;
  }

  // Repeats a call of the session until that no longer has to wait.
  template <class Call, class Handler>
  struct Attempt {
    Stream* stream;
    unsigned cancellations;
    Call call;
    Handler handler;

    void operator()(Failure failure = {}) {
      if (!failure) failure = stream->interruption_since(cancellations);
      const TlsSession::Step step =
          failure || !stream->tls_ ? TlsSession::Step{.error = failure} : call(*stream->tls_);
      if (step.wait == TlsSession::Wait::no) return handler(step.error, step.bytes);
      stream->socket_.async_wait(
          step.wait == TlsSession::Wait::readable ? TcpSocket::wait_read : TcpSocket::wait_write,
          std::move(*this));
    }
  };

  template <class Call, class Handler>
  void attempt(Call call, Handler&& handler) {
    boost::asio::post(get_executor(), Attempt<Call, std::decay_t<Handler>>{this, cancellations_, call,
                                                                           std::forward<Handler>(handler)});
  }

  // The session must not touch a closed descriptor, whose number may be another connection's by now.
  [[nodiscard]] Failure interruption_since(unsigned cancellations) const;

  TcpSocket socket_;
  std::unique_ptr<TlsSession> tls_;
  unsigned cancellations_ = 0;
};

}  // namespace bloomery
