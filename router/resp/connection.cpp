#include "router/resp/connection.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/net/http/connection.hpp"
#include "common/net/http/pace.hpp"
#include "common/net/stream.hpp"
#include "router/resp/session.hpp"

namespace bloomery::resp {
namespace {

namespace asio = boost::asio;
using Failure = Stream::Failure;
using http::Buffer;

constexpr std::size_t least_grown_bytes = 64 * limits::kib;
constexpr std::size_t own_spare_bytes = 4 * limits::kib;
constexpr int keepalive_seconds = 300;

// Left alone, the kernel holds megabytes for each client that does not read, outside any budget.
constexpr int unsent_in_kernel_bytes = 128 * limits::kib;

// It reads on while replies wait, since clients send a whole pipeline before they read any of it.
class RespConnection final : public http::Connection, public std::enable_shared_from_this<RespConnection> {
 public:
  RespConnection(Front& front, std::shared_ptr<http::Worker> worker, Socket socket)
      : worker_(std::move(worker)),
        stream_(adopt(worker_->loop, std::move(socket)), worker_->options.tls),
        input_(*worker_->budget),
        session_(front, *worker_->budget, [this] { on_paused(); }),
        pace_(*worker_) {
    worker_->join(this, http::Port::resp);
    unwelcome_ = worker_->crowded();
    pace_.begin(worker_->options.transfer_timeout);
  }

  RespConnection(const RespConnection&) = delete;
  RespConnection& operator=(const RespConnection&) = delete;

  ~RespConnection() override {
    worker_->budget->give_back(charged_bytes_);
    worker_->leave(this, http::Port::resp);
  }

  // Starts whatever can be done next.
  void proceed() {
    send();
    charge();
    if (working_) return;
    if (session_.has_ended()) return wind_down();
    if (is_backed_up()) return;
    if (!session_.has_work()) return receive();
    working_ = shared_from_this();
    asio::post(stream_.get_executor(), [this] { session_.run(); });
  }

  void on_tick() override {
    if (worker_->stopping && worker_->now >= worker_->streams_end) session_.end();
    if (working_) return send();

    const bool has_grown = charged_bytes_ > 0 || input_.capacity() > Buffer::own_bytes;
    const bool holds_memory = has_grown || session_.holds_transaction();
    const bool in_the_way = worker_->crowded() || (holds_memory && worker_->budget->tight());
    if (in_the_way && pace_.rested() > worker_->options.pressed_timeout) return cut();
    // Pools keep their connections for good, so only one that is in the middle of something runs out of time.
    if (!is_idle() || !session_.is_signed_in()) {
      if (pace_.overdue()) cut();
    } else if (has_grown && pace_.rested() > worker_->tick) {
      stream_.cancel();
    }
  }

  void on_stop() override {
    pace_.hurry();
    if (is_idle() && !stream_.has_input()) stream_.close();
  }

 private:
  [[nodiscard]] bool is_idle() const {
    return !working_ && !writing_ && filled_ == 0 && !session_.has_ended();
  }

  [[nodiscard]] bool is_backed_up() {
    const std::size_t unsent = sending_.size() - sent_ + session_.output().size();
    return writing_ &&
           (unsent >= worker_->options.body_bytes || worker_->budget->tight() || !session_.is_signed_in());
  }

  void receive() {
    if (reading_ || input_ended_ || !stream_.is_open()) return;
    if (filled_ == input_.capacity() && !grow()) {
      return refuse({ErrorCode::overloaded, "the server has no room for this command; try again shortly"});
    }
    read_into({input_.data() + filled_, input_.capacity() - filled_});
  }

  bool grow() { return input_.try_grow(std::max(2 * input_.capacity(), least_grown_bytes), filled_); }

  void read_into(std::span<char> space) {
    reading_ = true;
    stream_.async_read_some(
        asio::buffer(space.data(), space.size()),
        [self = shared_from_this()](Failure failure, std::size_t bytes) { self->on_read(failure, bytes); });
  }

  void on_read(Failure failure, std::size_t bytes) {
    reading_ = false;
    if (!stream_.is_open()) return;
    if (failure == asio::error::operation_aborted) {
      trim();
      return proceed();
    }
    if (stream_.tls() != nullptr && (is_not_tls(failure) || is_plain_http(failure))) {
      stream_.drop_tls();
      return refuse({ErrorCode::invalid_request, "this port speaks TLS; use rediss:// or --tls"});
    }
    input_ended_ = failure.failed();
    if (input_ended_ || session_.has_ended()) return proceed();
    if (unwelcome_) return refuse({ErrorCode::invalid_request, "max number of clients reached"});

    if (is_idle()) pace_.begin(worker_->options.transfer_timeout);
    pace_.moved(bytes);
    filled_ += bytes;
    // More is probably waiting, and the more one read takes, the more commands share a sync.
    if (filled_ == input_.capacity() && filled_ < Buffer::large_bytes && session_.is_signed_in()) grow();
    session_.feed({input_.data(), filled_});
    working_ = shared_from_this();
    session_.run();
  }

  void on_paused() {
    const auto self = std::exchange(working_, nullptr);
    const std::string_view unread = session_.unread();
    const bool ran = unread.size() < filled_;
    if (ran) pace_.begin(worker_->options.transfer_timeout);
    if (ran && !session_.has_work()) {
      filled_ = unread.size();
      std::memmove(input_.data(), unread.data(), filled_);
      if (input_.capacity() > Buffer::large_bytes || session_.spare_bytes() > 4 * Buffer::large_bytes) trim();
      if (worker_->stopping) session_.end();
    }
    proceed();
  }

  void refuse(const Error& cause) {
    session_.end(cause);
    proceed();
  }

  // Closing with input unread would reset the connection, and the client might lose its replies.
  void wind_down() {
    if (!stream_.is_open()) return;
    if (!reading_) {
      filled_ = 0;
      trim();
      if (!input_ended_) read_into(worker_->discarded);
    }
    if (!writing_ && !std::exchange(output_ended_, true)) stream_.shutdown_send();
  }

  // Most replies fit the kernel's buffer, and then need no turn of the loop.
  void send() {
    if (!stream_.is_open()) session_.output().clear();
    while (!writing_ && stream_.is_open()) {
      if (sent_ == sending_.size()) {
        sent_ = 0;
        sending_.clear();
        if (sending_.capacity() > Buffer::large_bytes) sending_.shrink_to_fit();
        if (session_.output().empty()) return;
        sending_.swap(session_.output());
      }
      const asio::const_buffer unsent = asio::buffer(std::as_const(sending_)) + sent_;
      Failure failure;
      sent_ += stream_.write_some(unsent, failure);
      if (!failure) continue;
      if (failure != asio::error::would_block || worker_->budget->overdrawn()) return cut();
      writing_ = true;
      stream_.async_write_some(
          asio::buffer(std::as_const(sending_)) + sent_,
          [self = shared_from_this()](Failure later, std::size_t bytes) { self->on_written(later, bytes); });
    }
  }

  void on_written(Failure failure, std::size_t bytes) {
    writing_ = false;
    if (failure) cut();
    sent_ += bytes;
    pace_.moved(bytes);
    proceed();
  }

  // Unlike a close, it frees what the kernel holds. The commands that have arrived still run.
  void cut() {
    Failure already_closed;
    if (writing_) stream_.socket().set_option(asio::socket_base::linger{true, 0}, already_closed);
    stream_.close();
  }

  // Only while no read holds the buffer, and the session has no work.
  void trim() {
    if (filled_ <= Buffer::own_bytes) input_.shrink(filled_);
    session_.trim();
    session_.output().shrink_to_fit();
    if (!writing_) sending_.shrink_to_fit();
  }

  void charge() {
    const std::size_t held = sending_.capacity() + session_.output().capacity() + session_.spare_bytes();
    const std::size_t due = held - std::min(held, own_spare_bytes);
    if (due == charged_bytes_) return;
    worker_->budget->take(due);
    worker_->budget->give_back(std::exchange(charged_bytes_, due));
  }

  std::shared_ptr<http::Worker> worker_;
  Stream stream_;
  Buffer input_;
  Session session_;
  http::Pace pace_;
  std::shared_ptr<RespConnection> working_;  // itself, while the session runs

  std::size_t filled_ = 0;
  std::string sending_;
  std::size_t sent_ = 0;
  std::size_t charged_bytes_ = 0;
  bool unwelcome_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool input_ended_ = false;
  bool output_ended_ = false;
};

}  // namespace

void serve_connection(Front& front, std::shared_ptr<http::Worker> worker, Socket socket) {
  setsockopt(socket.descriptor(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_in_kernel_bytes,
             sizeof unsent_in_kernel_bytes);
  // An idle connection has no timeout, so the kernel must notice a client that has vanished.
  const int on = 1;
  setsockopt(socket.descriptor(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  setsockopt(socket.descriptor(), IPPROTO_TCP, TCP_KEEPIDLE, &keepalive_seconds, sizeof keepalive_seconds);
  std::make_shared<RespConnection>(front, std::move(worker), std::move(socket))->proceed();
}

}  // namespace bloomery::resp
