#include "common/net/http/connection.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <boost/asio/post.hpp>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/net/http/errors.hpp"
#include "common/net/http/pace.hpp"
#include "common/net/http/request_reader.hpp"
#include "common/net/http/response_writer.hpp"
#include "common/net/stream.hpp"

namespace bloomery::http {
namespace {

namespace asio = boost::asio;
using Failure = boost::system::error_code;
using Source = decltype(Response::more);

constexpr unsigned request_timeout = 408;

// One piece costs the kernel less than two.
constexpr std::size_t joined_body_bytes = 256;

// Left alone, the kernel holds megabytes for each client that does not read, outside any budget.
constexpr int unsent_in_kernel_bytes = 128 * limits::kib;

Response overloaded(std::string_view what) {
  return error_response(
      make_error(ErrorCode::overloaded, "the server has too many {}; try again shortly", what));
}

Error stopped() { return {ErrorCode::unavailable, "the server is shutting down"}; }

class TcpConnection final : public Connection,
                            public Replier,
                            public Upload,
                            public std::enable_shared_from_this<TcpConnection> {
 public:
  TcpConnection(std::shared_ptr<Worker> worker, Socket socket)
      : worker_(std::move(worker)),
        stream_(adopt(worker_->loop, std::move(socket)), worker_->options.tls),
        reader_(worker_->options, *worker_->budget),
        work_(*worker_->budget),
        pace_(*worker_) {
    worker_->join(this, Port::http);
    enter(Phase::idle);
  }

  TcpConnection(const TcpConnection&) = delete;
  TcpConnection& operator=(const TcpConnection&) = delete;

  ~TcpConnection() override {
    if (more_) reset();
    if (uploading_ || more_) --worker_->streams;
    worker_->budget->give_back(charged_bytes_);
    worker_->leave(this, Port::http);
  }

  void receive() {
    const auto space = reader_.space();
    if (!space) return give_up(space.error());
    read_into(*space);
  }

  void on_tick() override {
    if (phase_ == Phase::handling) return;
    const bool holds_memory = charged_bytes_ > 0 || reader_.has_grown();
    const bool in_the_way = worker_->crowded() || (holds_memory && worker_->budget->tight());
    if (in_the_way && pace_.rested() > worker_->options.pressed_timeout) pace_.end();

    if (pace_.overdue() && phase_ == Phase::replying) return cut();
    if (pace_.overdue() && phase_ != Phase::receiving) return stream_.close();
    const bool hoards = phase_ == Phase::idle && reader_.has_grown() && pace_.rested() > worker_->tick;
    if (pace_.overdue() || hoards) stream_.cancel();
  }

  void on_stop() override {
    pace_.hurry();
    if (phase_ == Phase::idle) stream_.cancel();
  }

  void read(Done<std::string_view> done) override {
    INVARIANT(uploading_ && phase_ == Phase::handling);
    taker_ = std::move(done);
    if (reader_.take_invitation()) return invite();
    phase_ = Phase::receiving;
    pace_.resume();
    advance_later();
  }

  void answer(Response response) override {
    if (taker_) {
      // The read that waits holds the buffer, so the reply follows its end.
      early_reply_ = std::make_unique<Response>(std::move(response));
      if (phase_ == Phase::receiving) stream_.cancel();
      taker_ = nullptr;
      return;
    }
    INVARIANT(phase_ == Phase::handling);
    meter_->time(boot_clock().now() - handled_at_);
    if (uploading_ && (upload_error_ || !reader_.streamed_all())) return refuse(std::move(response));
    conclude(std::move(response));
  }

 private:
  enum class Phase : std::uint8_t {
    idle,       // between requests
    receiving,  // part of a request is here
    inviting,   // sending "100 Continue"
    handling,   // the handler has the turn; it keeps its own time
    replying,
    draining,  // closing with input unread would reset the connection, and the client might lose its reply
  };

  void enter(Phase phase) {
    phase_ = phase;
    pace_.begin(phase == Phase::idle ? worker_->options.idle_timeout : worker_->options.transfer_timeout);
  }

  [[nodiscard]] bool streams_must_end() const {
    return worker_->stopping && worker_->now >= worker_->streams_end;
  }

  void read_into(std::span<char> space) {
    stream_.async_read_some(
        asio::buffer(space.data(), space.size()),
        [self = shared_from_this()](Failure failure, std::size_t bytes) { self->on_read(failure, bytes); });
  }

  void on_read(Failure failure, std::size_t bytes) {
    if (early_reply_) return advance();
    if (failure == asio::error::operation_aborted && stream_.is_open()) return on_interrupted();
    if (failure || !stream_.is_open()) {
      if (is_plain_http(failure)) {
        stream_.drop_tls();
        return give_up({ErrorCode::invalid_request, "this port speaks TLS; use https:// in the URL"});
      }
      const bool may_listen = failure == asio::error::eof && phase_ == Phase::receiving && !reader_.empty();
      if (uploading_ || may_listen) {
        give_up({ErrorCode::invalid_request, "the request ended before it was complete"});
      }
      return;
    }
    if (phase_ == Phase::draining) return read_into(worker_->discarded);

    if (phase_ == Phase::idle) enter(Phase::receiving);
    pace_.moved(bytes);
    reader_.received(bytes);
    advance();
  }

  // The read that was waiting no longer holds the buffer.
  void on_interrupted() {
    if (phase_ == Phase::idle) {
      reader_.clear();
      return await_request();
    }
    const Error too_slow{ErrorCode::invalid_request, "the request arrived too slowly"};
    if (uploading_) return give_up(streams_must_end() ? stopped() : too_slow);
    Response response = error_response(too_slow);
    response.status = request_timeout;
    refuse(std::move(response));
  }

  void await_request() {
    if (!worker_->stopping || stream_.has_input()) receive();
  }

  // Through the loop, so that a long pipeline neither deepens the stack nor keeps others waiting.
  void advance_later() {
    asio::post(stream_.get_executor(), [self = shared_from_this()] { self->advance(); });
  }

  // System calls push other code out of the processor's caches, so they cost less side by side.
  template <auto Step>
  void join(std::weak_ptr<Round>& next) {
    std::shared_ptr<Round> round = next.lock();
    if (!round) {
      next = round = std::make_shared<Round>();
      asio::post(stream_.get_executor(), [round, &next] {
        next.reset();
        for (const auto& member : *round) (static_cast<TcpConnection&>(*member).*Step)();
      });
    }
    round->push_back(shared_from_this());
  }

  void advance() {
    if (early_reply_) return refuse(std::move(*std::exchange(early_reply_, nullptr)));
    if (uploading_) return advance_upload();
    const auto progress = reader_.parse();
    if (!progress) return give_up(progress.error());
    switch (*progress) {
      case RequestReader::Progress::needs_bytes:
        if (reader_.take_invitation()) return invite();
        if (!reader_.empty()) return receive();
        enter(Phase::idle);
        return await_request();
      case RequestReader::Progress::head:
        return admit();
      case RequestReader::Progress::complete:
        return handle();
    }
  }

  void admit() {
    Verdict verdict = worker_->screen ? worker_->screen(reader_.request()) : Verdict{};
    if (verdict.meter != nullptr) meter_ = verdict.meter;
    if (!verdict.vital && !verdict.refusal) {
      if (worker_->crowded()) return refuse(overloaded("connections"));
      if (worker_->budget->spent()) verdict.refusal = overloaded("unsent replies");
      if (verdict.streams && worker_->streams >= worker_->options.streams) {
        verdict.refusal = overloaded("transfers");
      }
    }
    if (verdict.refusal) {
      const bool whole = reader_.parse() == RequestReader::Progress::complete;
      return whole ? conclude(*std::move(verdict.refusal)) : refuse(*std::move(verdict.refusal));
    }
    if (!verdict.streams) return advance();
    uploading_ = true;
    ++worker_->streams;
    reader_.stream();
    reader_.request().upload = this;
    handle();
  }

  void handle() {
    phase_ = Phase::handling;
    handled_at_ = boot_clock().now();
    if (const auto& weigh = worker_->options.working_bytes) {
      const Request& request = reader_.request();
      const Result<void> taken = work_.take(weigh(request), request.body.size());
      if (!taken) return answer(error_response(taken.error()));
    }
    worker_->handler(reader_.request(), Reply{shared_from_this()});
  }

  void invite() {
    head_ = "HTTP/1.1 100 Continue\r\n\r\n";
    enter(Phase::inviting);
    send();
  }

  void advance_upload() {
    if (upload_error_) return give_up(*upload_error_);
    if (streams_must_end()) return give_up(stopped());
    const auto piece = reader_.piece();
    if (!piece) return give_up(piece.error());
    if (!*piece) return receive();
    phase_ = Phase::handling;
    std::exchange(taker_, nullptr)(**piece);
  }

  // The request cannot be read to its end.
  void give_up(Error error) {
    if (!uploading_) return refuse(error_response(error));
    upload_error_ = error;
    phase_ = Phase::handling;
    std::exchange(taker_, nullptr)(fail(std::move(error)));
  }

  // Answers a request that has been read to its end.
  void conclude(Response response) {
    Framing framing = reader_.framing();
    reader_.next();
    expects_input_ = framing.keep_alive || !reader_.empty();
    framing.keep_alive = framing.keep_alive && !worker_->stopping;
    reply(std::move(response), framing);
  }

  // Where the next request would begin is not known, so the connection ends.
  void refuse(Response response) {
    Framing framing = reader_.framing();
    framing.keep_alive = false;
    reader_.clear();
    expects_input_ = true;
    reply(std::move(response), framing);
  }

  void reply(Response response, Framing framing) {
    if (std::exchange(uploading_, false)) --worker_->streams;
    if (response.more && worker_->streams >= worker_->options.streams) response = overloaded("transfers");
    std::exchange(meter_, &worker_->unrouted)->count(response.status);

    keep_alive_ = framing.keep_alive = framing.keep_alive && !(response.more && framing.http_1_0);
    write_head(response, framing, worker_->date, head_);
    if (!framing.head_only && !response.more && response.body.size() <= joined_body_bytes) {
      head_ += response.body;
    } else if (!framing.head_only) {
      body_ = std::move(response.body);
    }
    if (!framing.head_only && response.more) {
      more_ = std::make_unique<Source>(std::move(response.more));
      ++worker_->streams;
      chunked_ = !framing.http_1_0;
      if (chunked_ && !body_.empty()) frame_chunk(head_, body_);
    }
    if (!more_) work_.release();
    enter(Phase::replying);
    body_.empty() && !more_ ? join<&TcpConnection::send>(worker_->senders) : send();
  }

  // Through the loop, since the pieces may all be ready at once.
  void ask_for_more() {
    phase_ = Phase::handling;
    asio::post(stream_.get_executor(), [self = shared_from_this()] {
      (*self->more_)([self](Result<std::string> piece) { self->on_more(std::move(piece)); });
    });
  }

  void on_more(Result<std::string> piece) {
    INVARIANT(phase_ == Phase::handling);
    if (!piece || streams_must_end()) return cut();
    head_.clear();
    body_ = *std::move(piece);
    if (body_.empty()) end_stream();
    if (chunked_) frame_chunk(head_, body_);
    phase_ = Phase::replying;
    pace_.resume();
    send();
  }

  // Most replies fit the kernel's buffer, and then need no turn of the loop.
  void send() {
    unsent_ = {asio::buffer(head_), asio::buffer(body_)};
    Failure failure;
    const std::size_t bytes = stream_.write_some(unsent_, failure);
    on_written(failure == asio::error::would_block ? Failure{} : failure, bytes);
  }

  void on_written(Failure failure, std::size_t bytes) {
    if (failure) return on_write_failed();
    unsent_[1] += bytes - std::min(bytes, unsent_[0].size());
    unsent_[0] += bytes;
    if (more_ || asio::buffer_size(unsent_) > 0) pace_.moved(bytes);
    if (asio::buffer_size(unsent_) == 0) return on_sent();

    if (charged_bytes_ == 0) {
      charged_bytes_ = body_.size();
      worker_->budget->take(charged_bytes_);
      // Requests that were admitted together can bring more replies than there is room for.
      if (phase_ == Phase::replying && worker_->budget->overdrawn()) return cut();
    }
    stream_.async_write_some(unsent_, [self = shared_from_this()](Failure later, std::size_t more) {
      self->on_written(later, more);
    });
  }

  void on_write_failed() {
    stream_.close();
    end_stream();
    if (!uploading_) return;
    upload_error_ = {ErrorCode::invalid_request, "the request ended before it was complete"};
    advance_later();
  }

  void on_sent() {
    if (charged_bytes_ != 0) worker_->budget->give_back(std::exchange(charged_bytes_, 0));
    std::string{}.swap(body_);
    if (more_) return ask_for_more();
    if (phase_ == Phase::replying && !keep_alive_) return finish();
    if (reader_.empty() && !uploading_) {
      enter(Phase::idle);
      // Asio tries a read at once. After the other replies of this turn, that one is less often in vain.
      return join<&TcpConnection::await_request>(worker_->readers);
    }
    enter(Phase::receiving);
    advance_later();
  }

  void finish() {
    if (!expects_input_) return stream_.close();
    enter(Phase::draining);
    stream_.shutdown_send();
    read_into(worker_->discarded);
  }

  void cut() {
    if (stream_.is_open()) worker_->cut_replies.add();
    reset();
    end_stream();
  }

  // The source is destroyed later: it may hold this connection, and may be what is calling it.
  void end_stream() {
    if (!more_) return;
    --worker_->streams;
    work_.release();
    asio::post(stream_.get_executor(), [ended = std::move(more_)] {});
  }

  // Unlike a close, no client can take it for the end of a reply, and it frees what the kernel holds.
  void reset() {
    Failure already_closed;
    stream_.socket().set_option(asio::socket_base::linger{true, 0}, already_closed);
    stream_.socket().close(already_closed);
  }

  std::shared_ptr<Worker> worker_;
  Stream stream_;
  RequestReader reader_;
  WorkShare work_;
  Phase phase_ = Phase::idle;
  Pace pace_;
  Meter* meter_ = &worker_->unrouted;
  Instant handled_at_;

  bool uploading_ = false;
  Done<std::string_view> taker_;  // waits for the next piece
  std::optional<Error> upload_error_;
  std::unique_ptr<Response> early_reply_;

  std::string head_;
  std::string body_;
  std::array<asio::const_buffer, 2> unsent_;
  std::unique_ptr<Source> more_;
  std::size_t charged_bytes_ = 0;
  bool chunked_ = false;
  bool keep_alive_ = false;
  bool expects_input_ = false;
};

}  // namespace

void serve_connection(std::shared_ptr<Worker> worker, Socket socket) {
  setsockopt(socket.descriptor(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_in_kernel_bytes,
             sizeof unsent_in_kernel_bytes);
  std::make_shared<TcpConnection>(std::move(worker), std::move(socket))->receive();
}

}  // namespace bloomery::http
