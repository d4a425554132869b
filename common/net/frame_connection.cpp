#include "common/net/frame_connection.hpp"

#include <fmt/format.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <array>
#include <boost/asio/post.hpp>
#include <cerrno>
#include <system_error>
#include <utility>

#include "common/net/asio.hpp"

namespace bloomery {
namespace {

using boost::system::error_code;

constexpr std::size_t pieces_per_write = 256;

struct SocketOption {
  int level;
  int name;
  int value;
};

// Left alone, TCP waits ever longer between retries, and a partition would outlast its cause by minutes.
// Giving up after three seconds keeps that wait under two.
constexpr std::array give_up_early{
    SocketOption{IPPROTO_TCP, TCP_USER_TIMEOUT, 3000},
    SocketOption{SOL_SOCKET, SO_KEEPALIVE, 1},
    SocketOption{IPPROTO_TCP, TCP_KEEPIDLE, 1},
    SocketOption{IPPROTO_TCP, TCP_KEEPINTVL, 1},
};

}  // namespace

// All that touches the socket, and so the place for TLS.
class FrameConnection::Wire : public std::enable_shared_from_this<Wire> {
 public:
  Wire(std::shared_ptr<FrameConnection> owner, Socket socket, Side side, Hello hello)
      : owner_(std::move(owner)),
        side_(side),
        hello_(std::move(hello)),
        socket_(adopt(owner_->loop_, std::move(socket))),
        hello_timer_(owner_->loop_.context()) {
    owner_->wire_ = this;
  }
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() { owner_->wire_ = nullptr; }

  void start(Duration hello_timeout) {
    for (const auto& [level, name, value] : give_up_early) {
      setsockopt(socket_.native_handle(), level, name, &value, sizeof value);
    }
    hello_timer_.expires_after(hello_timeout);
    hello_timer_.async_wait([self = shared_from_this()](error_code /*cancelled*/) {
      if (!self->owner_->welcomed_) self->owner_->end("no hello came in time");
    });
    read();
    if (side_ == Side::dialler) say(hello_);
  }

  void flush_soon() {
    if (std::exchange(flush_due_, true)) return;
    boost::asio::post(socket_.get_executor(), [self = shared_from_this()] { self->flush(); });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    hello_timer_.cancel();
  }

 private:
  void read() {
    const std::span<char> space = parser_.space();
    socket_.async_read_some(
        boost::asio::buffer(space.data(), space.size()),
        [self = shared_from_this()](error_code error, std::size_t bytes) { self->on_read(error, bytes); });
  }

  void on_read(error_code error, std::size_t bytes) {
    if (error) owner_->end(error == boost::asio::error::eof ? "closed by the other side" : error.message());
    parser_.received(bytes);
    while (!owner_->ended_) {
      const bool welcomed = owner_->welcomed_;
      const auto frame = parser_.next(welcomed ? limits::frame_bytes : hello_bytes);
      if (!frame) {
        owner_->end(welcomed ? frame.error().message
                             : "the other side does not speak Bloomery's node protocol");
      } else if (!frame->has_value()) {
        read();
        return;
      } else if (welcomed) {
        owner_->on_frame_(owner_, **frame);
      } else {
        on_hello(**frame);
      }
    }
  }

  void on_hello(std::string_view frame) {
    const Result<Hello> verdict = side_ == Side::listener ? answer_hello(hello_, frame) : decode_hello(frame);
    if (side_ == Side::listener) say(*verdict);
    if (!verdict) {
      owner_->end(verdict.error().message);
    } else if (!verdict->refusal.empty()) {
      owner_->end(fmt::format("refused: {:?}", verdict->refusal));
    } else {
      owner_->welcomed_ = true;
      hello_timer_.cancel();
      if (owner_->queue_.bytes() > 0) flush_soon();
    }
  }

  // A hello always fits in the empty buffer of a new socket.
  void say(const Hello& hello) {
    FrameQueue alone;
    alone.push(encode_hello(hello));
    write(alone);
  }

  void flush() {
    if (!owner_->ended_) write(owner_->queue_);
    if (owner_->queue_.bytes() == 0) {
      flush_due_ = false;
      return;
    }
    socket_.async_wait(TcpSocket::wait_write,
                       [self = shared_from_this()](error_code /*found_by_write*/) { self->flush(); });
  }

  // Not through Asio, which gathers only 64 pieces and would cost a turn of the loop for each write.
  void write(FrameQueue& queue) {
    std::array<iovec, pieces_per_write> pieces;  // NOLINT(*-member-init): gather() fills those in use
    const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = queue.gather(pieces)};
    const ssize_t sent = sendmsg(socket_.native_handle(), &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      queue.sent(static_cast<std::size_t>(sent));
    } else if (errno != EAGAIN) {
      owner_->end(std::generic_category().message(errno));
    }
  }

  std::shared_ptr<FrameConnection> owner_;
  Side side_;
  Hello hello_;
  TcpSocket socket_;
  Timer hello_timer_;
  FrameParser parser_;
  bool flush_due_ = false;
};

FrameConnection::FrameConnection(EventLoop& loop, OnFrame on_frame, OnClosed on_closed)
    : loop_(loop), on_frame_(std::move(on_frame)), on_closed_(std::move(on_closed)) {}

bool FrameConnection::send(std::string frame) {
  if (!loop_.is_current()) {
    loop_.post(
        [self = shared_from_this(), frame = std::move(frame)]() mutable { self->send(std::move(frame)); });
    return true;
  }
  if (frame.size() > limits::frame_bytes) {
    spdlog::error("dropped a frame of {} bytes; the limit is {}", frame.size(), limits::frame_bytes);
    return false;
  }
  if (ended_ || queue_.bytes() >= send_queue_bytes) return false;
  queue_.push(std::move(frame));
  if (welcomed_) wire_->flush_soon();
  return true;
}

void FrameConnection::close(std::string cause) {
  loop_.post([self = shared_from_this(), cause = std::move(cause)] { self->end(cause); });
}

void FrameConnection::open(Socket socket, Side side, const Hello& hello, Duration hello_timeout) {
  if (!ended_)
    std::make_shared<Wire>(shared_from_this(), std::move(socket), side, hello)->start(hello_timeout);
}

void FrameConnection::end(const std::string& cause) {
  if (std::exchange(ended_, true)) return;
  queue_ = {};
  if (wire_ != nullptr) wire_->close();
  on_closed_(*this, cause);
}

}  // namespace bloomery
