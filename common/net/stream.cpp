#include "common/net/stream.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace bloomery {

Stream::Stream(TcpSocket socket, const TlsContext& tls, const std::string& host)
    : socket_(std::move(socket)),
      tls_(tls ? std::make_unique<TlsSession>(tls, socket_.native_handle(), host) : nullptr) {}

std::size_t Stream::write_pieces(std::span<const iovec> pieces, Failure& failure) {
  failure = interruption_since(cancellations_);
  if (failure) return 0;
  if (tls_) {
    const TlsSession::Step step = tls_->write(pieces);
    failure = step.wait == TlsSession::Wait::no ? step.error : boost::asio::error::would_block;
    return step.bytes;
  }
  // NOLINTNEXTLINE(*-const-cast): sendmsg only reads them
  const msghdr message{.msg_iov = const_cast<iovec*>(pieces.data()), .msg_iovlen = pieces.size()};
  constexpr int flags = MSG_NOSIGNAL | MSG_DONTWAIT;
  const ssize_t sent = pieces.size() == 1
                           ? send(socket_.native_handle(), pieces[0].iov_base, pieces[0].iov_len, flags)
                           : sendmsg(socket_.native_handle(), &message, flags);
  if (sent >= 0) return static_cast<std::size_t>(sent);
  failure = {errno, boost::system::system_category()};
  return 0;
}

bool Stream::has_input() {
  Failure counts_as_none;
  return (tls_ && tls_->holds_input()) || socket_.available(counts_as_none) > 0;
}

void Stream::shutdown_send() {
  if (tls_ && is_open()) tls_->send_close_notify();
  Failure found_by_read;
  socket_.shutdown(TcpSocket::shutdown_send, found_by_read);
}

void Stream::cancel() {
  ++cancellations_;
  Failure already_closed;
  socket_.cancel(already_closed);
}

void Stream::close() {
  if (tls_ && is_open()) tls_->send_close_notify();
  ++cancellations_;
  Failure nothing_to_do;
  socket_.close(nothing_to_do);
}

Stream::Failure Stream::interruption_since(unsigned cancellations) const {
  if (cancellations != cancellations_) return boost::asio::error::operation_aborted;
  return is_open() ? Failure{} : boost::asio::error::bad_descriptor;
}

}  // namespace bloomery
