#include "common/net/http/connection.hpp"

#include <algorithm>
#include <array>
#include <boost/asio/post.hpp>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/net/asio.hpp"
#include "common/net/http/errors.hpp"
#include "common/net/http/request_reader.hpp"
#include "common/net/http/response_writer.hpp"

namespace bloomery::http {
namespace {

namespace asio = boost::asio;
using Failure = boost::system::error_code;

constexpr unsigned request_timeout = 408;

class TcpConnection final : public Connection, public std::enable_shared_from_this<TcpConnection> {
 public:
  TcpConnection(std::shared_ptr<Worker> worker, Socket socket)
      : worker_(std::move(worker)),
        socket_(adopt(worker_->loop, std::move(socket))),
        reader_(worker_->options, *worker_->budget) {
    worker_->connections.insert(this);
    Failure found_by_first_read;
    socket_.non_blocking(true, found_by_first_read);
    enter(Phase::idle);
  }

  TcpConnection(const TcpConnection&) = delete;
  TcpConnection& operator=(const TcpConnection&) = delete;

  ~TcpConnection() override {
    worker_->budget->give_back(charged_bytes_);
    worker_->connections.erase(this);
  }

  void read() {
    const auto space = reader_.space();
    if (!space) return refuse(error_response(space.error()));
    read_into(*space);
  }

  void on_tick() override {
    if (phase_ == Phase::handling) return;
    if (overdue() && phase_ != Phase::receiving) return close();
    const bool hoards =
        phase_ == Phase::idle && reader_.has_grown() && worker_->now > entered_ + worker_->tick;
    if (overdue() || hoards) interrupt();
  }

  void on_stop() override {
    deadline_ = std::min(deadline_, after(worker_->options.stop_timeout));
    if (phase_ == Phase::idle) interrupt();
  }

 private:
  enum class Phase : std::uint8_t {
    idle,       // between requests
    receiving,  // part of a request is here
    inviting,   // sending "100 Continue"
    handling,   // the handler has the request; it keeps its own time
    replying,
    draining,  // closing with input unread would reset the connection, and the client might lose its reply
  };

  // The count of ticks runs up to one behind.
  [[nodiscard]] Duration after(Duration wait) const { return worker_->now + worker_->tick + wait; }
  [[nodiscard]] bool overdue() const { return worker_->now >= deadline_; }

  void enter(Phase phase) {
    const Options& options = worker_->options;
    const Duration timeout = phase == Phase::idle ? options.idle_timeout : options.transfer_timeout;
    phase_ = phase;
    entered_ = worker_->now;
    deadline_ = after(worker_->stopping ? options.stop_timeout : timeout);
  }

  void earn_time(std::size_t bytes) {
    if (worker_->stopping) return;
    const Options& options = worker_->options;
    const Duration earned = Duration{1s} * static_cast<Duration::rep>(bytes) /
                            static_cast<Duration::rep>(options.slowest_bytes_per_second);
    deadline_ = std::min(deadline_ + earned, after(options.transfer_timeout));
  }

  void read_into(std::span<char> space) {
    socket_.async_read_some(
        asio::buffer(space.data(), space.size()),
        [self = shared_from_this()](Failure failure, std::size_t bytes) { self->on_read(failure, bytes); });
  }

  void on_read(Failure failure, std::size_t bytes) {
    if (!socket_.is_open()) return;
    if (failure == asio::error::operation_aborted) return on_interrupted();
    if (failure == asio::error::eof && phase_ == Phase::receiving && !reader_.empty()) {
      return refuse(error_response({ErrorCode::invalid_request, "the request ended before it was complete"}));
    }
    if (failure) return;
    if (phase_ == Phase::draining) return read_into(worker_->discarded);

    if (phase_ == Phase::idle) enter(Phase::receiving);
    earn_time(bytes);
    reader_.received(bytes);
    advance();
  }

  // The read that was waiting no longer holds the buffer.
  void on_interrupted() {
    if (phase_ == Phase::idle) {
      reader_.clear();
      return await_request();
    }
    Response response = error_response({ErrorCode::invalid_request, "the request arrived too slowly"});
    response.status = request_timeout;
    refuse(std::move(response));
  }

  void await_request() {
    Failure counts_as_none;
    if (!worker_->stopping || socket_.available(counts_as_none) > 0) read();
  }

  void advance() {
    const auto progress = reader_.parse();
    if (!progress) return refuse(error_response(progress.error()));
    switch (*progress) {
      case RequestReader::Progress::needs_bytes:
        if (!reader_.empty()) return read();
        enter(Phase::idle);
        return await_request();
      case RequestReader::Progress::awaits_continue:
        head_ = "HTTP/1.1 100 Continue\r\n\r\n";
        return send(Phase::inviting);
      case RequestReader::Progress::complete:
        phase_ = Phase::handling;
        return worker_->handler(reader_.request(), [self = shared_from_this()](Response response) {
          self->answer(std::move(response));
        });
    }
  }

  void answer(Response response) {
    INVARIANT(phase_ == Phase::handling);
    Framing framing = reader_.framing();
    reader_.next();
    expects_input_ = framing.keep_alive || !reader_.empty();
    framing.keep_alive = framing.keep_alive && !worker_->stopping;
    reply(std::move(response), framing);
  }

  // Where the next request would begin is not known, so the connection ends.
  void refuse(Response response) {
    const Framing framing{.head_only = reader_.framing().head_only};
    reader_.clear();
    expects_input_ = true;
    reply(std::move(response), framing);
  }

  void reply(Response response, const Framing& framing) {
    keep_alive_ = framing.keep_alive;
    write_head(response, framing, worker_->date, head_);
    if (!framing.head_only) body_ = std::move(response.body);
    send(Phase::replying);
  }

  // Most replies fit the kernel's buffer, and then need no turn of the loop.
  void send(Phase phase) {
    enter(phase);
    unsent_ = {asio::buffer(head_), asio::buffer(body_)};
    Failure failure;
    const std::size_t bytes = socket_.write_some(unsent_, failure);
    on_written(failure == asio::error::would_block ? Failure{} : failure, bytes);
  }

  void on_written(Failure failure, std::size_t bytes) {
    if (failure) return close();
    unsent_[1] += bytes - std::min(bytes, unsent_[0].size());
    unsent_[0] += bytes;
    if (asio::buffer_size(unsent_) == 0) return on_sent();

    earn_time(bytes);
    if (charged_bytes_ == 0) {
      charged_bytes_ = body_.size();
      worker_->budget->take(charged_bytes_);
    }
    socket_.async_write_some(unsent_, [self = shared_from_this()](Failure later, std::size_t more) {
      self->on_written(later, more);
    });
  }

  void on_sent() {
    if (charged_bytes_ != 0) worker_->budget->give_back(std::exchange(charged_bytes_, 0));
    std::string{}.swap(body_);
    if (phase_ == Phase::replying && !keep_alive_) return finish();
    if (reader_.empty()) {
      enter(Phase::idle);
      return await_request();
    }
    // Through the loop, so that a long pipeline neither deepens the stack nor keeps others waiting.
    enter(Phase::receiving);
    asio::post(socket_.get_executor(), [self = shared_from_this()] { self->advance(); });
  }

  void finish() {
    if (!expects_input_) return close();
    enter(Phase::draining);
    Failure found_by_read;
    socket_.shutdown(Tcp::socket::shutdown_send, found_by_read);
    read_into(worker_->discarded);
  }

  void interrupt() {
    Failure already_closed;
    socket_.cancel(already_closed);
  }

  void close() {
    Failure nothing_to_do;
    socket_.close(nothing_to_do);
  }

  std::shared_ptr<Worker> worker_;
  TcpSocket socket_;
  RequestReader reader_;

  Phase phase_ = Phase::idle;
  Duration entered_{};
  Duration deadline_{};

  std::string head_;
  std::string body_;
  std::array<asio::const_buffer, 2> unsent_;
  std::size_t charged_bytes_ = 0;
  bool keep_alive_ = false;
  bool expects_input_ = false;
};

}  // namespace

void serve_connection(std::shared_ptr<Worker> worker, Socket socket) {
  std::make_shared<TcpConnection>(std::move(worker), std::move(socket))->read();
}

}  // namespace bloomery::http
