#include "common/net/channel.hpp"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "common/net/poller.hpp"

namespace bloomery {

Channel::Channel(EventLoop& loop, Socket socket, const TlsContext& tls, const std::string& host)
    : poller_(loop.poller()),
      descriptor_(socket.descriptor()),
      tls_(tls ? std::make_unique<TlsSession>(tls, descriptor_, host) : nullptr) {
  descriptor_ = poller_.add(*this) ? socket.release() : -1;
}

void Channel::set_option(int level, int name, int value) const {
  setsockopt(descriptor_, level, name, &value, sizeof value);
}

void Channel::handshake(Handler handler) {
  reading_.ready = true;
  read({}, std::move(handler));
}

void Channel::read(std::span<char> space, Handler handler) {
  poller_.start(*this, reading_, space, std::move(handler));
}

void Channel::write(std::string_view bytes, Handler handler) {
  // NOLINTNEXTLINE(*-const-cast): a write only reads them
  poller_.start(*this, writing_, {const_cast<char*>(bytes.data()), bytes.size()}, std::move(handler));
}

std::size_t Channel::write_now(std::span<const iovec> pieces, Failure& failure) {
  // The session must not touch a closed descriptor, whose number may be another connection's by now.
  if (!is_open()) {
    failure = boost::asio::error::bad_descriptor;
    return 0;
  }
  std::size_t bytes = 0;
  if (tls_) {
    const TlsSession::Step step = tls_->write(pieces);
    failure = step.wait == TlsSession::Wait::no ? step.error : boost::asio::error::would_block;
    bytes = step.bytes;
  } else {
    // NOLINTNEXTLINE(*-const-cast): sendmsg only reads them
    const msghdr message{.msg_iov = const_cast<iovec*>(pieces.data()), .msg_iovlen = pieces.size()};
    constexpr int flags = MSG_NOSIGNAL | MSG_DONTWAIT;
    const ssize_t sent = pieces.size() == 1 ? send(descriptor_, pieces[0].iov_base, pieces[0].iov_len, flags)
                                            : sendmsg(descriptor_, &message, flags);
    failure = sent < 0 ? Failure{errno, boost::system::system_category()} : Failure{};
    bytes = sent < 0 ? 0 : static_cast<std::size_t>(sent);
  }
  writing_.ready = failure != boost::asio::error::would_block;
  return bytes;
}

bool Channel::has_input() const {
  int bytes = 0;
  // NOLINTNEXTLINE(*-vararg)
  return (tls_ && tls_->holds_input()) || (ioctl(descriptor_, FIONREAD, &bytes) == 0 && bytes > 0);
}

void Channel::drop_tls() {
  tls_.reset();
  reading_.ready = writing_.ready = true;
}

void Channel::shutdown_send() {
  if (!is_open()) return;
  if (tls_) tls_->send_close_notify();
  shutdown(descriptor_, SHUT_WR);
}

void Channel::cancel() {
  poller_.cancel(*this, reading_);
  poller_.cancel(*this, writing_);
}

void Channel::close() {
  if (tls_ && is_open()) tls_->send_close_notify();
  drop();
}

void Channel::reset() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  drop();
}

void Channel::drop() {
  if (!is_open()) return;
  cancel();
  poller_.remove(*this);
  ::close(std::exchange(descriptor_, -1));
}

}  // namespace bloomery
