#include "common/net/frame_connection.hpp"

#include <fmt/format.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "common/net/asio.hpp"
#include "common/net/channel.hpp"

namespace bloomery {
namespace {

using boost::system::error_code;

constexpr std::size_t pieces_per_write = 256;

constexpr std::string_view tls_advice =
    "TLS must be on for all nodes (--tls-cert) and routers (--tls-ca), or for none";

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
constexpr const char* secret_taken_out = "the --cluster-secret that it was made with has been taken out";

}  // namespace

// All that touches the socket.
class FrameConnection::Wire : public std::enable_shared_from_this<Wire> {
 public:
  Wire(std::shared_ptr<FrameConnection> owner, Socket socket, const TlsContext& tls, const std::string& host)
      : owner_(std::move(owner)),
        channel_(owner_->loop_, std::move(socket), tls, host),
        hello_timer_(owner_->loop_.context()) {
    owner_->wire_ = this;
  }
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() { owner_->wire_ = nullptr; }

  void start(Side side, const Listener& listener, const PeerOptions& options) {
    side_ = side;
    listener_ = listener;
    secret_ = options.secret;
    for (const auto& [level, name, value] : give_up_early) channel_.set_option(level, name, value);
    hello_timer_.expires_after(options.hello_timeout);
    hello_timer_.async_wait([self = shared_from_this()](error_code /*cancelled*/) {
      if (!self->owner_->established_) self->owner_->end("no hello came in time");
    });
    channel_.handshake(then<&Wire::on_handshake>());
  }

  void flush_soon() {
    if (!std::exchange(flush_due_, true)) channel_.when_writable(then<&Wire::flush>());
  }

  void close() {
    channel_.close();
    hello_timer_.cancel();
  }

 private:
  template <auto Method>
  Channel::Handler then() {
    return Channel::Handler::of<Method>(shared_from_this());
  }

  void on_handshake(error_code error, std::size_t /*bytes*/) {
    if (error) return on_failure(error);
    const TlsSession* tls = channel_.tls();
    secret_version_ = secret_.version();
    std::vector<std::string> values = secret_.values();
    if (!values.empty())
      std::ranges::rotate(
          values, values.begin() + static_cast<std::ptrdiff_t>(listener_.first_secret % values.size()));
    handshake_.emplace(side_, listener_.cluster, listener_.node, std::move(values),
                       tls != nullptr ? tls->binding() : "");
    read();
    if (side_ == Side::dialler) send_hello(handshake_->open(listener_.version));
  }

  void read() { channel_.read(parser_.space(), then<&Wire::on_read>()); }

  void on_read(error_code error, std::size_t bytes) {
    if (error) return on_failure(error);
    parser_.received(bytes);
    while (!owner_->ended_) {
      const bool established = owner_->established_;
      const auto frame = parser_.next(established ? limits::frame_bytes : hello_bytes);
      if (!frame && established) {
        owner_->end(frame.error().message);
      } else if (!frame) {
        refuse(fmt::format("the other side does not speak Bloomery's node protocol; {}", tls_advice));
      } else if (!frame->has_value()) {
        read();
        return;
      } else if (established && !is_still_proved()) {
        owner_->end(secret_taken_out);
      } else if (established) {
        owner_->on_frame_(owner_, **frame);
      } else {
        on_hello(**frame);
      }
    }
  }

  bool is_still_proved() {
    const std::uint64_t version = secret_.version();
    if (std::exchange(secret_version_, version) == version) return true;
    return std::ranges::any_of(proved_, [this](const std::string& value) { return secret_.matches(value); });
  }

  void on_failure(error_code error) {
    const bool left = error == boost::asio::error::eof || error == boost::asio::error::connection_reset;
    if (owner_->established_ || (left && side_ == Side::listener)) {
      return owner_->end(left ? "closed by the other side" : error.message());
    }
    if (left) return refuse(fmt::format("closed without a hello; {}", tls_advice));
    refuse(is_not_tls(error) ? fmt::format("{}; {}", error.message(), tls_advice) : error.message());
  }

  void refuse(const std::string& cause) {
    owner_->refused_ = true;
    owner_->end(cause);
  }

  void on_hello(std::string_view frame) {
    Handshake::Step step = handshake_.value().on_frame(frame);
    if (!step.reply.empty()) send_hello(std::move(step.reply));
    if (!step.failure.empty()) {
      refuse(step.failure);
    } else if (step.accepted) {
      proved_ = handshake_.value().secrets();
      handshake_.reset();
      owner_->established_ = true;
      hello_timer_.cancel();
      if (owner_->queue_.bytes() > 0) flush_soon();
    }
  }

  // A hello always fits in the empty buffer of a new socket.
  void send_hello(std::string hello) {
    FrameQueue alone;
    alone.push(std::move(hello));
    write(alone);
  }

  void flush(error_code /*found_by_write*/, std::size_t /*bytes*/) {
    if (!owner_->ended_ && !is_still_proved()) owner_->end(secret_taken_out);
    if (!owner_->ended_) write(owner_->queue_);
    flush_due_ = false;
    if (owner_->queue_.bytes() > 0) flush_soon();
  }

  void write(FrameQueue& queue) {
    std::array<iovec, pieces_per_write> pieces;  // NOLINT(*-member-init): gather() fills those in use
    error_code error;
    queue.sent(channel_.write_now(std::span{pieces}.first(queue.gather(pieces)), error));
    if (error && error != boost::asio::error::would_block) on_failure(error);
  }

  std::shared_ptr<FrameConnection> owner_;
  Side side_{};
  Listener listener_;
  Secret secret_;
  std::uint64_t secret_version_ = 0;  // as of which `proved_` is known to hold one of its values
  std::vector<std::string> proved_;
  std::optional<Handshake> handshake_;
  Channel channel_;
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
  if (established_) wire_->flush_soon();
  return true;
}

void FrameConnection::close(std::string cause) {
  loop_.post([self = shared_from_this(), cause = std::move(cause)] { self->end(cause); });
}

void FrameConnection::open(Socket socket, Side side, const Listener& listener, const PeerOptions& options) {
  if (ended_) return;
  const TlsContext& tls = side == Side::dialler ? options.dialling_tls : options.listening_tls;
  std::make_shared<Wire>(shared_from_this(), std::move(socket), tls, listener.host)
      ->start(side, listener, options);
}

void FrameConnection::end(const std::string& cause) {
  if (std::exchange(ended_, true)) return;
  queue_ = {};
  if (wire_ != nullptr) wire_->close();
  on_closed_(*this, cause);
}

}  // namespace bloomery
