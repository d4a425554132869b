#include <optional>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/net/http/connection.hpp"
#include "common/net/http/errors.hpp"
#include "common/net/http/request_reader.hpp"
#include "common/net/http/response_writer.hpp"

namespace bloomery::http {
namespace {

namespace asio = boost::asio;

constexpr unsigned request_timeout = 408;

Response overloaded(std::string_view what) {
  return error_response(
      make_error(ErrorCode::overloaded, "the server has too many {}; try again shortly", what));
}

Error stopped() { return {ErrorCode::unavailable, "the server is shutting down"}; }
Error ended_early() { return {ErrorCode::invalid_request, "the request ended before it was complete"}; }

// A request whose handler takes the body piece by piece. It counts as one of its worker's streams.
struct UploadState {
  explicit UploadState(Connection& its_connection) : connection(its_connection) { connection.open_stream(); }
  UploadState(const UploadState&) = delete;
  UploadState& operator=(const UploadState&) = delete;
  ~UploadState() { connection.close_stream(); }

  Connection& connection;
  Done<std::string_view> reader;  // waits for the next piece
  std::optional<Error> error;
  std::optional<Response> early_reply;  // given while a read held the buffer, and so sent after its end
};

// Takes each request in turn from the RequestReader to the handler, and its reply to the ResponseWriter.
class HttpConnection final : public Connection, public Replier, public Upload {
 public:
  HttpConnection(const std::shared_ptr<Worker>& worker, Socket socket)
      : Connection(worker, std::move(socket), worker->http_connections),
        reader_(worker->options, *worker->budget),
        work_(*worker->budget),
        writer_(*this, work_,
                [this](Channel::Failure failure) { failure ? on_write_failed() : on_written(); }),
        meter_(&worker->unrouted) {
    enter(Phase::idle);
  }

  void receive() {
    const auto space = reader_.space();
    if (!space) return give_up(space.error());
    read_into(*space);
  }

 private:
  enum class Phase : std::uint8_t {
    idle,        // between requests
    receiving,   // part of a request is here
    continuing,  // sending "100 Continue"
    waiting,     // for its turn, behind the requests of its own client
    handling,    // the handler has the turn; it keeps its own time
    replying,
    draining,  // closing with input unread would reset the connection, and the client might lose its reply
  };

  void enter(Phase phase) {
    phase_ = phase;
    timeout().begin(phase == Phase::idle ? worker().options.idle_timeout : worker().options.transfer_timeout);
  }

  void on_tick() override {
    if (phase_ == Phase::waiting) return shed_if_overdue();
    if (phase_ == Phase::handling || writer_.awaits_piece()) return;
    if (should_be_evicted(reader_.has_grown())) timeout().expire();

    const bool expired = timeout().expired();
    if (expired && phase_ == Phase::replying) return writer_.cut();
    if (expired && phase_ != Phase::receiving) return channel().close();
    const bool shrinks = phase_ == Phase::idle && reader_.has_grown() && timeout().idle_for() > worker().tick;
    if (expired || shrinks) channel().cancel();
  }

  void on_stop() override {
    timeout().limit_to_stop();
    if (phase_ == Phase::idle) channel().cancel();
  }

  void await_request() {
    if (!worker().stopping || channel().has_input()) receive();
  }

  void read_into(std::span<char> space) { channel().read(space, then<&HttpConnection::on_read>(this)); }

  void on_read(Channel::Failure failure, std::size_t bytes) {
    if (upload_ && upload_->early_reply) return advance();
    if (failure == asio::error::operation_aborted && channel().is_open()) return on_interrupted();
    if (failure || !channel().is_open()) {
      if (is_plain_http(failure)) {
        channel().drop_tls();
        return give_up({ErrorCode::invalid_request, "this port speaks TLS; use https:// in the URL"});
      }
      const bool may_listen = failure == asio::error::eof && phase_ == Phase::receiving && !reader_.empty();
      if (upload_ || may_listen) give_up(ended_early());
      return;
    }
    if (phase_ == Phase::draining) return read_into(worker().discarded);

    if (phase_ == Phase::idle) enter(Phase::receiving);
    timeout().moved(bytes);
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
    if (upload_) return give_up(worker().streams_must_end() ? stopped() : too_slow);
    Response response = error_response(too_slow);
    response.status = request_timeout;
    reply_and_close(std::move(response));
  }

  // Through the loop, so that a long pipeline neither deepens the stack nor keeps others waiting.
  void advance_later() {
    worker().loop.post([this, self = shared_from_this()] { advance(); });
  }

  void advance() {
    if (upload_) return advance_upload();
    const auto progress = reader_.parse();
    if (!progress) return give_up(progress.error());
    switch (*progress) {
      case RequestReader::Progress::needs_bytes:
        if (reader_.take_expects_continue()) return send_continue();
        if (!reader_.empty()) return receive();
        enter(Phase::idle);
        return await_request();
      case RequestReader::Progress::head:
        return admit();
      case RequestReader::Progress::complete:
        return handle();
    }
  }

  void send_continue() {
    enter(Phase::continuing);
    writer_.write_continue();
  }

  void admit() { follow(worker().admit ? worker().admit(reader_.request()) : Admission{}); }

  void follow(Admission admission) {
    if (admission.later) {
      phase_ = Phase::handling;
      return admission.later([this, self = shared_from_this()](Admission decided) {
        enter(Phase::receiving);
        follow(std::move(decided));
      });
    }
    if (admission.meter != nullptr) meter_ = admission.meter;
    flow().set_token(admission.token);
    never_shed_ = admission.never_shed;
    is_company_ = admission.is_company && !admission.never_shed;
    if (!admission.never_shed && !admission.refusal) {
      if (is_one_too_many()) return reply_and_close(overloaded("connections"));
      if (lacks_memory()) admission.refusal = overloaded("unsent replies");
      if (admission.streams && !has_room_for_stream()) admission.refusal = overloaded("transfers");
    }
    if (admission.refusal) return refuse(*std::move(admission.refusal));
    reader_.request().admitted = std::move(admission.state);
    if (!admission.streams) return advance();
    upload_ = std::make_unique<UploadState>(*this);
    reader_.stream();
    reader_.request().upload = this;
    handle();
  }

  // It takes a turn too, or a flood of what is refused would fill the loop.
  void refuse(Response refusal) {
    phase_ = Phase::handling;
    auto send = [this, refusal = std::move(refusal)]() mutable {
      const bool whole = reader_.parse() == RequestReader::Progress::complete;
      whole ? reply(std::move(refusal)) : reply_and_close(std::move(refusal));
    };
    try_turn({.is_company = false}, boot_clock().now()) ? send() : wait_for_turn(std::move(send));
  }

  void handle() {
    handled_at_ = boot_clock().now();
    const std::size_t bytes = reader_.request().body.size();
    if (try_turn({bytes + reader_.request().target.size(), bytes, is_company_}, handled_at_))
      return call_handler();
    phase_ = Phase::waiting;
    overdue_at_ = worker().after(worker().options.longest_wait);
    wait_for_turn([this] { call_handler(); });
  }

  void shed_if_overdue() {
    if (never_shed_ || (worker().now < overdue_at_ && !worker().streams_must_end())) return;
    phase_ = Phase::handling;
    worker().loop.post([this, self = shared_from_this()] { answer(overloaded("requests of this client")); });
    worker().queue.withdraw(flow());
  }

  void call_handler() {
    phase_ = Phase::handling;
    const Request& request = reader_.request();
    if (const auto& working_bytes = worker().options.working_bytes) {
      const Result<void> taken = work_.take(working_bytes(request), request.body.size());
      if (!taken) return answer(error_response(taken.error()));
    }
    worker().handler(request, Reply{std::shared_ptr<Replier>{shared_from_this(), this}});
  }

  void read(Done<std::string_view> done) override {
    INVARIANT(upload_ && phase_ == Phase::handling);
    upload_->reader = std::move(done);
    if (reader_.take_expects_continue()) return send_continue();
    phase_ = Phase::receiving;
    timeout().resume();
    advance_later();
  }

  void advance_upload() {
    if (upload_->early_reply) return reply_and_close(*std::move(upload_->early_reply));
    if (upload_->error) return give_up(*upload_->error);
    if (worker().streams_must_end()) return give_up(stopped());
    const auto piece = reader_.piece();
    if (!piece) return give_up(piece.error());
    if (!*piece) return receive();
    phase_ = Phase::handling;
    std::exchange(upload_->reader, nullptr)(**piece);
  }

  // The request cannot be read to its end.
  void give_up(Error error) {
    if (!upload_) return reply_and_close(error_response(error));
    upload_->error = error;
    phase_ = Phase::handling;
    std::exchange(upload_->reader, nullptr)(fail(std::move(error)));
  }

  void answer(Response response) override {
    if (upload_ && upload_->reader) {
      upload_->early_reply = std::move(response);
      if (phase_ == Phase::receiving) channel().cancel();
      upload_->reader = nullptr;
      return;
    }
    INVARIANT(phase_ == Phase::handling);
    meter_->time(boot_clock().now() - handled_at_);
    if (upload_ && (upload_->error || !reader_.streamed_all())) return reply_and_close(std::move(response));
    reply(std::move(response));
  }

  // To a request that has been read to its end.
  void reply(Response response) {
    Framing framing = reader_.framing();
    reader_.next();
    expects_input_ = framing.keep_alive || !reader_.empty();
    framing.keep_alive = framing.keep_alive && !worker().stopping;
    write(std::move(response), framing);
  }

  // Where the next request would begin is not known.
  void reply_and_close(Response response) {
    Framing framing = reader_.framing();
    framing.keep_alive = false;
    reader_.clear();
    expects_input_ = true;
    write(std::move(response), framing);
  }

  void write(Response&& response, Framing framing) {
    upload_.reset();
    end_turn(response.body.size());
    if (response.more && !has_room_for_stream()) response = overloaded("transfers");
    std::exchange(meter_, &worker().unrouted)->count(response.status);
    keep_alive_ = framing.keep_alive = framing.keep_alive && !(response.more && framing.http_1_0);
    enter(Phase::replying);
    writer_.write(std::move(response), framing);
  }

  void on_written() {
    if (phase_ == Phase::replying && !keep_alive_) return finish();
    if (reader_.empty() && !upload_) {
      enter(Phase::idle);
      return await_request();
    }
    enter(Phase::receiving);
    advance_later();
  }

  void on_write_failed() {
    if (!upload_) return;
    upload_->error = ended_early();
    advance_later();
  }

  void finish() {
    if (!expects_input_) return channel().close();
    enter(Phase::draining);
    channel().shutdown_send();
    read_into(worker().discarded);
  }

  RequestReader reader_;
  MemoryReservation work_;
  ResponseWriter writer_;
  Meter* meter_;
  std::unique_ptr<UploadState> upload_;
  Phase phase_ = Phase::idle;
  Instant handled_at_;
  Duration overdue_at_{};  // while it waits
  bool never_shed_ = false;
  bool is_company_ = true;
  bool keep_alive_ = false;
  bool expects_input_ = false;
};

}  // namespace

void serve_http(const std::shared_ptr<Worker>& worker, Socket socket) {
  std::make_shared<HttpConnection>(worker, std::move(socket))->receive();
}

}  // namespace bloomery::http
