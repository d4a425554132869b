#include "common/net/http/connection.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "router/resp/session.hpp"

namespace bloomery::resp {
namespace {

namespace asio = boost::asio;
using Failure = Channel::Failure;
using http::Buffer;

constexpr std::size_t least_grown_bytes = 64 * limits::kib;
constexpr std::size_t own_spare_bytes = 4 * limits::kib;
constexpr std::size_t small_reply_bytes = limits::kib;
// Of a throttled pipeline, for one turn. The rest stays with the kernel and the client.
constexpr std::size_t throttled_read_bytes = 64 * limits::kib;
constexpr int keepalive_seconds = 300;

// It reads on while replies wait, since clients send a whole pipeline before they read any of it.
class RespConnection final : public http::Connection {
 public:
  RespConnection(Front& front, const std::shared_ptr<http::Worker>& worker, Socket socket)
      : Connection(worker, std::move(socket), worker->resp_connections),
        input_(*worker->budget),
        session_(front, *worker->budget, [this] { on_paused(); }),
        over_limit_(worker->crowded() && flow().address_has_many_connections()) {
    // An idle connection has no timeout, so the kernel must notice a client that has vanished.
    channel().set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
    channel().set_option(IPPROTO_TCP, TCP_KEEPIDLE, keepalive_seconds);
    timeout().begin(worker->options.transfer_timeout);
  }

  // Starts whatever can be done next.
  void proceed() {
    send();
    charge_spare_memory();
    if (working_) return;
    if (session_.has_ended()) return wind_down();
    if (is_backed_up()) return;
    if (!session_.has_work()) return receive();
    if (take_turn(0)) worker().loop.post([this] { run(); });
  }

  void on_tick() override {
    if (worker().streams_must_end()) session_.end();
    if (working_) return send();

    const bool has_grown = is_charged() || input_.capacity() > Buffer::own_bytes;
    if (should_be_evicted(has_grown || session_.holds_transaction())) return cut();
    // Pools keep their connections for good, so only one that is in the middle of something runs out of time.
    if (!is_idle() || !session_.is_signed_in()) {
      if (timeout().expired()) cut();
    } else if (has_grown && timeout().idle_for() > worker().tick) {
      channel().cancel();
    }
  }

  void on_stop() override {
    timeout().limit_to_stop();
    close_if_idle();
  }

 private:
  void close_if_idle() {
    if (is_idle() && !channel().has_input()) channel().close();
  }

  [[nodiscard]] bool is_idle() const {
    return !working_ && !writing_ && filled_ == 0 && !session_.has_ended();
  }

  [[nodiscard]] bool is_backed_up() {
    const std::size_t unsent = sending_.size() - sent_ + session_.output().size();
    return writing_ &&
           (unsent >= worker().options.body_bytes || worker().budget->tight() || !session_.is_signed_in());
  }

  void receive() {
    if (reading_ || input_ended_ || !channel().is_open()) return;
    if (filled_ == input_.capacity() && !grow()) {
      return refuse({ErrorCode::overloaded, "the server has no room for this command; try again shortly"});
    }
    const std::size_t room = input_.capacity() - filled_;
    read_into({input_.data() + filled_, flow().is_throttled() ? std::min(room, throttled_read_bytes) : room});
  }

  bool grow() {
    return !lacks_memory() && input_.try_grow(std::max(2 * input_.capacity(), least_grown_bytes), filled_);
  }

  void read_into(std::span<char> space) {
    reading_ = true;
    channel().read(space, then<&RespConnection::on_read>(this));
  }

  void on_read(Failure failure, std::size_t bytes) {
    reading_ = false;
    if (!channel().is_open()) return;
    if (failure == asio::error::operation_aborted) {
      trim();
      return proceed();
    }
    if (channel().tls() != nullptr && (is_not_tls(failure) || is_plain_http(failure))) {
      channel().drop_tls();
      return refuse({ErrorCode::invalid_request, "this port speaks TLS; use rediss:// or --tls"});
    }
    input_ended_ = failure.failed();
    if (input_ended_ || session_.has_ended()) return proceed();
    if (over_limit_) return refuse({ErrorCode::invalid_request, "max number of clients reached"});

    if (is_idle()) timeout().begin(worker().options.transfer_timeout);
    timeout().moved(bytes);
    filled_ += bytes;
    // More is probably waiting, and the more one read takes, the more commands share a sync.
    is_cut_short_ = filled_ == input_.capacity();
    if (is_cut_short_ && filled_ < Buffer::large_bytes && session_.is_signed_in()) grow();
    session_.feed({input_.data(), filled_});
    if (take_turn(bytes)) run();
  }

  // If it is false, run() is called later. However long that takes, no command is refused for it, as clients
  // that pipeline do not send one again.
  bool take_turn(std::size_t new_bytes) {
    working_ = shared_from_this();
    flow().set_token(session_.token_id());
    // The start of a large command looks like a light request.
    const bool is_company = session_.is_signed_in() && !session_.only_watches() && !is_cut_short_;
    if (try_turn({new_bytes, session_.unread().size(), is_company}, boot_clock().now())) return true;
    wait_for_turn([this] { run(); });
    return false;
  }

  void run() {
    earlier_output_ = session_.output().size();
    session_.run();
  }

  void on_paused() {
    const auto self = std::exchange(working_, nullptr);
    end_turn(session_.output().size() - std::min(earlier_output_, session_.output().size()));
    const std::string_view unread = session_.unread();
    const bool ran = unread.size() < filled_;
    if (ran) timeout().begin(worker().options.transfer_timeout);
    if (ran && !session_.has_work()) {
      filled_ = unread.size();
      std::memmove(input_.data(), unread.data(), filled_);
      if (input_.capacity() > Buffer::large_bytes || session_.spare_bytes() > 4 * Buffer::large_bytes) trim();
      if (worker().stopping) session_.end();
    }
    proceed();
  }

  void refuse(const Error& cause) {
    session_.end(cause);
    proceed();
  }

  // Closing with input unread would reset the connection, and the client might lose its replies.
  void wind_down() {
    if (!channel().is_open()) return;
    if (!reading_) {
      filled_ = 0;
      trim();
      if (!input_ended_) read_into(worker().discarded);
    }
    if (!writing_ && !std::exchange(output_ended_, true)) channel().shutdown_send();
  }

  // Small replies leave together with the others of this turn of the loop. A large one goes at once, so that
  // the turn does not pile them up.
  void send() {
    if (!channel().is_open()) session_.output().clear();
    while (!writing_ && channel().is_open()) {
      if (sent_ == sending_.size()) {
        sent_ = 0;
        sending_.clear();
        if (sending_.capacity() > Buffer::large_bytes) sending_.shrink_to_fit();
        if (session_.output().empty()) return;
        sending_.swap(session_.output());
      }
      if (sending_.size() > small_reply_bytes) {
        const iovec unsent{sending_.data() + sent_, sending_.size() - sent_};
        Failure failure;
        sent_ += channel().write_now({&unsent, 1}, failure);
        if (!failure) continue;
        if (failure != asio::error::would_block || worker().budget->overdrawn()) return cut();
      }
      writing_ = true;
      channel().write(std::string_view{sending_}.substr(sent_), then<&RespConnection::on_written>(this));
    }
  }

  void on_written(Failure failure, std::size_t bytes) {
    writing_ = false;
    if (failure) cut();
    sent_ += bytes;
    timeout().moved(bytes);
    proceed();
    if (worker().stopping) close_if_idle();
  }

  // The commands that have arrived still run.
  void cut() { writing_ ? channel().reset() : channel().close(); }

  // Only while no read holds the buffer, and the session has no work.
  void trim() {
    if (filled_ <= Buffer::own_bytes) input_.shrink(filled_);
    session_.trim();
    session_.output().shrink_to_fit();
    if (!writing_) sending_.shrink_to_fit();
  }

  void charge_spare_memory() {
    const std::size_t held = sending_.capacity() + session_.output().capacity() + session_.spare_bytes();
    charge(held - std::min(held, own_spare_bytes));
  }

  Buffer input_;
  Session session_;
  std::shared_ptr<Connection> working_;  // itself, while the session runs or waits for its turn

  std::size_t filled_ = 0;
  std::string sending_;
  std::size_t sent_ = 0;
  std::size_t earlier_output_ = 0;  // when the session last began to run
  bool over_limit_;
  bool reading_ = false;
  bool writing_ = false;
  bool input_ended_ = false;
  bool is_cut_short_ = false;  // the last read, by the end of the buffer
  bool output_ended_ = false;
};

}  // namespace

void Front::serve(const std::shared_ptr<http::Worker>& worker, Socket socket) {
  std::make_shared<RespConnection>(*this, worker, std::move(socket))->proceed();
}

}  // namespace bloomery::resp
