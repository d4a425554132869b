#include "common/cluster/etcd/gateway.hpp"

#include <poll.h>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <deque>
#include <limits>
#include <optional>
#include <set>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/cluster/etcd/messages.hpp"
#include "common/cluster/store_status.hpp"
#include "common/net/dial.hpp"
#include "common/net/stream.hpp"

namespace bloomery::etcd {
namespace {

namespace http = boost::beast::http;
using Failure = boost::system::error_code;

constexpr std::size_t max_connections = 32;
constexpr std::size_t max_message_bytes = 64 * limits::mib;
constexpr std::size_t read_bytes = 32 * limits::kib;

constexpr std::string_view login_path = "/v3/auth/authenticate";
constexpr Duration login_timeout = 5s;
// Each login costs etcd a bcrypt.
constexpr Duration pause_after_refused_login = 2s;

// etcd gives these before it acts on a request. With --client-cert-auth, it takes a request without a token
// for one by its own gateway, which may do nothing.
bool wants_login(http::status status, std::string_view cause, bool had_token) {
  if (status == http::status::forbidden) return !had_token;
  return status == http::status::unauthorized || cause.find("user name is empty") != std::string::npos ||
         cause.find("revision of auth store is old") != std::string::npos;
}

// An idle connection has nothing to read, unless the other side has closed it.
bool hung_up(Stream& stream) {
  pollfd watched{.fd = stream.socket().native_handle(), .events = POLLIN};
  return ::poll(&watched, 1, 0) != 0;
}

}  // namespace

struct Gateway::Pool {
  EventLoop& loop;
  Target target;
  std::size_t current = 0;
  std::vector<Stream> idle;  // to the current endpoint
  std::deque<std::shared_ptr<Exchange>> waiting;
  std::set<std::shared_ptr<Exchange>> running;
  std::shared_ptr<Exchange> stream;
  bool closed = false;

  std::optional<std::string> token;  // unset until a login; empty if etcd asks for none
  bool logging_in = false;
  std::vector<std::string> untried_passwords;  // of this login
  Instant next_login;
  Error login_failure;

  void pass_over(std::size_t endpoint) {
    if (endpoint != current) return;
    current = (current + 1) % target.endpoints.size();
    idle.clear();
  }

  void start_waiting();
  void log_in();
  void try_password();
  void fail_waiting();
  void on_login(const Result<std::string>& reply);
};

// One request and its reply.
class Gateway::Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Pool& pool, std::string_view path, std::string body, Done<std::string> done,
           std::function<void(std::string_view)> on_line = {})
      : pool_(pool),
        done_(std::move(done)),
        on_line_(std::move(on_line)),
        stream_(TcpSocket{pool.loop.context()}),
        timer_(pool.loop.context()),
        request_(http::verb::post, path, 11, std::move(body)) {
    if (request_.body().empty()) request_.method(http::verb::get);
    request_.set(http::field::content_type, "application/json");
    // Without it, a member that is cut off from the others blocks calls and lets watches go silently stale.
    request_.set("Grpc-Metadata-hasleader", "true");
    request_.prepare_payload();
  }

  void limit_to(Duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait(resume([this](Failure) { give_up("no reply in time"); }));
  }

  void fail_soon(const Error& error) {
    pool_.loop.post(resume([this, error] { finish(fail(error)); }));
  }

  void start() {
    endpoint_ = pool_.current;
    ++endpoints_tried_;
    std::erase_if(pool_.idle, hung_up);
    is_fresh_ = pool_.idle.empty();
    if (is_fresh_) return connect();
    stream_ = std::move(pool_.idle.back());
    pool_.idle.pop_back();
    send();
  }

  void abandon() {
    const auto keep = shared_from_this();
    done_ = nullptr;
    stream_.close();
    timer_.cancel();
    pool_.running.erase(keep);
    std::erase(pool_.waiting, keep);
  }

  void finish(Result<std::string> result) {
    const Done<std::string> done = std::move(done_);
    abandon();
    pool_.start_waiting();
    done(std::move(result));
  }

 private:
  // A handler that keeps the exchange alive, and does nothing once it is over.
  template <class Step>
  struct Resume {
    std::shared_ptr<Exchange> self;
    Step step;
    void operator()(auto&&... results) {
      if (self->done_) step(results...);
    }
  };

  template <class Step>
  Resume<Step> resume(Step step) {
    return {shared_from_this(), std::move(step)};
  }

  [[nodiscard]] const Address& address() const { return pool_.target.endpoints[endpoint_]; }

  void connect() {
    dial(pool_.loop, to_string(address()), {}, resume([this](Result<Socket>& socket) {
           if (!socket) return try_next(socket.error().message);
           stream_ = Stream{adopt(pool_.loop, std::move(*socket)), pool_.target.tls, address().host};
           stream_.async_handshake(resume(
               [this](Failure failure, std::size_t) { failure ? try_next(failure.message()) : send(); }));
         }));
  }

  // Only while nothing has been sent.
  void try_next(const std::string& cause) {
    if (endpoints_tried_ == pool_.target.endpoints.size()) return give_up(cause);
    pool_.pass_over(endpoint_);
    start();
  }

  void send() {
    request_.set(http::field::host, to_string(address()));
    request_.erase(http::field::authorization);
    token_ = pool_.token.value_or("");
    if (!token_.empty()) request_.set(http::field::authorization, token_);
    parser_.emplace().body_limit(std::numeric_limits<std::uint64_t>::max());
    buffer_.clear();
    buffer_.reserve(read_bytes);
    http::async_write(stream_, request_, resume([this](Failure failure, std::size_t) {
                        failure ? on_broken(failure) : receive();
                      }));
  }

  void receive() {
    http::async_read_some(stream_, buffer_, *parser_, resume([this](Failure failure, std::size_t) {
                            failure ? on_broken(failure) : on_received();
                          }));
  }

  void on_received() {
    auto& reply = parser_->get();
    const bool accepted = reply.result() == http::status::ok;
    if (accepted && on_line_) hand_over_lines(reply.body());
    if (!done_) return;
    if (reply.body().size() > max_message_bytes) return give_up("the reply is too large");
    if (!parser_->is_done()) return receive();
    if (!accepted) return on_refused(reply.result(), error_message(reply.body()));
    if (parser_->keep_alive() && endpoint_ == pool_.current) pool_.idle.push_back(std::move(stream_));
    finish(std::move(reply.body()));
  }

  // In TLS 1.3 a server refuses a client after the client's handshake has ended, and a reset may outrun its
  // reason.
  void on_broken(Failure failure) {
    const bool turned_away = pool_.target.tls && is_fresh_ && !parser_->got_some();
    give_up(failure.message() +
            (turned_away ? "; it may want a client certificate, or another --etcd-cert" : ""));
  }

  void on_refused(http::status status, const std::string& cause) {
    const std::string refusal = fmt::format("HTTP {}: {}", static_cast<unsigned>(status), cause);
    if (request_.target() == login_path && status < http::status::internal_server_error) {
      return finish(fail(ErrorCode::unauthorized, "{}", cause));
    }
    // Every member would say the same, so this one is kept.
    if (cause.find("database space exceeded") != std::string::npos) {
      return finish(fail(ErrorCode::unavailable, "etcd at {}: it is full (alarm NOSPACE); {}",
                         to_string(address()), cure_for_no_space));
    }
    if (!wants_login(status, cause, !token_.empty())) return give_up(refusal);
    if (pool_.target.user.empty()) return give_up(refusal + "; give --etcd-user and --etcd-password");
    if (pool_.token == token_) pool_.token.reset();
    if (on_line_ || std::exchange(repeated_, true)) return give_up(refusal);
    stream_.close();
    endpoints_tried_ = 0;
    pool_.waiting.push_front(shared_from_this());
    pool_.running.erase(shared_from_this());
    pool_.start_waiting();
  }

  void hand_over_lines(std::string& body) {
    std::size_t start = 0;
    for (std::size_t end = 0; done_ && (end = body.find('\n', start)) != std::string::npos; start = end + 1) {
      on_line_(std::string_view{body}.substr(start, end - start));
    }
    body.erase(0, start);
  }

  void give_up(const std::string& cause) {
    if (endpoints_tried_ == 0) return finish(fail(ErrorCode::unavailable, "etcd: {}", cause));
    pool_.pass_over(endpoint_);
    finish(fail(ErrorCode::unavailable, "etcd at {}: {}", to_string(address()), cause));
  }

  Pool& pool_;
  Done<std::string> done_;  // empty once the exchange is over
  std::function<void(std::string_view)> on_line_;
  std::size_t endpoint_ = 0;
  std::size_t endpoints_tried_ = 0;
  std::string token_;  // as it was sent
  bool repeated_ = false;
  bool is_fresh_ = false;  // the connection was made for this request
  Stream stream_;
  Timer timer_;
  http::request<http::string_body> request_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::response_parser<http::string_body>> parser_;
};

void Gateway::Pool::start_waiting() {
  while (!closed && !waiting.empty() && running.size() < max_connections) {
    if (!target.user.empty() && !token) return log_in();
    const std::shared_ptr<Exchange> next = std::move(waiting.front());
    waiting.pop_front();
    running.insert(next);
    next->start();
  }
}

void Gateway::Pool::log_in() {
  if (boot_clock().now() < next_login) return fail_waiting();
  if (std::exchange(logging_in, true)) return;
  untried_passwords = target.password.values();
  try_password();
}

void Gateway::Pool::try_password() {
  INVARIANT(!untried_passwords.empty());
  const std::string password = std::move(untried_passwords.front());
  untried_passwords.erase(untried_passwords.begin());
  const auto login =
      std::make_shared<Exchange>(*this, login_path, login_request(target.user, password),
                                 [this](const Result<std::string>& reply) { on_login(reply); });
  running.insert(login);
  login->limit_to(login_timeout);
  login->start();
}

void Gateway::Pool::on_login(const Result<std::string>& reply) {
  Result<std::string> granted = reply.and_then(parse_login_reply);
  const bool refused = !granted && granted.error().code == ErrorCode::unauthorized;
  // So that processes can be given their credentials before etcd is told to ask for them.
  if (refused && granted.error().message.find("not enabled") != std::string::npos) granted = "";
  if (granted) {
    token = *granted;
    logging_in = false;
    return start_waiting();
  }
  if (refused && !closed && !untried_passwords.empty()) return try_password();
  const Error error = refused ? make_error(ErrorCode::unavailable, "etcd: it refuses the login of {}: {}",
                                           quote(target.user), granted.error().message)
                              : granted.error();
  login_failure = error;
  logging_in = false;
  next_login = boot_clock().now() + (refused ? pause_after_refused_login : 0s);
  fail_waiting();
}

// Later, since post() may be on the stack.
void Gateway::Pool::fail_waiting() {
  for (const auto& exchange : std::exchange(waiting, {})) {
    running.insert(exchange);
    exchange->fail_soon(login_failure);
  }
}

Gateway::Gateway(EventLoop& loop, Target target)
    : pool_(std::make_unique<Pool>(Pool{.loop = loop, .target = std::move(target)})) {}

Gateway::~Gateway() = default;

void Gateway::post(std::string_view path, std::string body, Duration timeout, Done<std::string> done) {
  if (pool_->closed) return done(stopping());
  pool_->waiting.push_back(std::make_shared<Exchange>(*pool_, path, std::move(body), std::move(done)));
  pool_->waiting.back()->limit_to(timeout);
  pool_->start_waiting();
}

void Gateway::stream(std::string_view path, std::string body, std::function<void(std::string_view)> on_line,
                     std::function<void()> on_broken) {
  end_stream();
  if (pool_->closed) return;
  pool_->stream = std::make_shared<Exchange>(
      *pool_, path, std::move(body),
      [on_broken = std::move(on_broken)](const Result<std::string>&) { on_broken(); }, std::move(on_line));
  pool_->stream->start();
}

void Gateway::end_stream() {
  if (const auto stream = std::exchange(pool_->stream, nullptr)) stream->abandon();
}

void Gateway::after(Duration delay, std::function<void()> task) {
  const auto timer = std::make_shared<Timer>(pool_->loop.context(), delay);
  timer->async_wait([timer, task = std::move(task)](Failure) { task(); });
}

void Gateway::close() {
  pool_->closed = true;
  end_stream();
  for (const auto& exchange : std::exchange(pool_->waiting, {})) exchange->finish(stopping());
  for (const auto& exchange : std::exchange(pool_->running, {})) exchange->finish(stopping());
}

}  // namespace bloomery::etcd
