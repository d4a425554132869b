#include "common/net/stream.hpp"

namespace bloomery {

Stream::Stream(TcpSocket socket, const TlsContext& tls, const std::string& host)
    : socket_(std::move(socket)),
      tls_(tls ? std::make_unique<TlsSession>(tls, socket_.native_handle(), host) : nullptr) {}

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
