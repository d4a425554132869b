#include "common/cluster/etcd/gateway.hpp"

#include <poll.h>

#include <boost/asio/connect.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <deque>
#include <limits>
#include <set>
#include <utility>

#include "common/base/limits.hpp"
#include "common/cluster/etcd/messages.hpp"
#include "common/net/asio.hpp"

namespace bloomery::etcd {
namespace {

namespace http = boost::beast::http;
using Failure = boost::system::error_code;

constexpr std::size_t max_connections = 32;
constexpr std::size_t max_message_bytes = 64 * limits::mib;
constexpr std::size_t read_bytes = 32 * limits::kib;

// An idle connection has nothing to read, unless the other side has closed it.
bool hung_up(TcpSocket& socket) {
  pollfd watched{.fd = socket.native_handle(), .events = POLLIN};
  return ::poll(&watched, 1, 0) != 0;
}

}  // namespace

struct Gateway::Pool {
  EventLoop& loop;
  std::vector<Address> endpoints;
  std::size_t current = 0;
  std::vector<TcpSocket> idle;  // to the current endpoint
  std::deque<std::shared_ptr<Exchange>> waiting;
  std::set<std::shared_ptr<Exchange>> running;
  std::shared_ptr<Exchange> stream;
  bool closed = false;

  void pass_over(std::size_t endpoint) {
    if (endpoint != current) return;
    current = (current + 1) % endpoints.size();
    idle.clear();
  }

  void start_waiting();
};

// One request and its reply.
class Gateway::Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(Pool& pool, std::string_view path, std::string body, Done<std::string> done,
           std::function<void(std::string_view)> on_line = {})
      : pool_(pool),
        done_(std::move(done)),
        on_line_(std::move(on_line)),
        resolver_(pool.loop.context()),
        socket_(pool.loop.context()),
        timer_(pool.loop.context()),
        request_(http::verb::post, path, 11, std::move(body)) {
    request_.set(http::field::content_type, "application/json");
    // Without it, a member that is cut off from the others blocks calls and lets watches go silently stale.
    request_.set("Grpc-Metadata-hasleader", "true");
    request_.prepare_payload();
    parser_.body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  void limit_to(Duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait(resume([this](Failure) { give_up("no reply in time"); }));
  }

  void start() {
    endpoint_ = pool_.current;
    ++endpoints_tried_;
    std::erase_if(pool_.idle, hung_up);
    if (pool_.idle.empty()) return resolve();
    socket_ = std::move(pool_.idle.back());
    pool_.idle.pop_back();
    send();
  }

  void abandon() {
    const auto keep = shared_from_this();
    done_ = nullptr;
    Failure ignored;
    socket_.close(ignored);
    resolver_.cancel();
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

  [[nodiscard]] const Address& address() const { return pool_.endpoints[endpoint_]; }

  void resolve() {
    resolver_.async_resolve(address().host, std::to_string(address().port),
                            resume([this](Failure failure, const Tcp::resolver::results_type& found) {
                              failure ? try_next(failure) : connect(found);
                            }));
  }

  void connect(const Tcp::resolver::results_type& found) {
    boost::asio::async_connect(socket_, found, resume([this](Failure failure, const Tcp::endpoint&) {
                                 if (!failure) socket_.set_option(Tcp::no_delay{true}, failure);
                                 failure ? try_next(failure) : send();
                               }));
  }

  // Only while nothing has been sent.
  void try_next(Failure failure) {
    if (endpoints_tried_ == pool_.endpoints.size()) return give_up(failure.message());
    pool_.pass_over(endpoint_);
    start();
  }

  void send() {
    request_.set(http::field::host, to_string(address()));
    buffer_.reserve(read_bytes);
    http::async_write(socket_, request_, resume([this](Failure failure, std::size_t) {
                        failure ? give_up(failure.message()) : receive();
                      }));
  }

  void receive() {
    http::async_read_some(socket_, buffer_, parser_, resume([this](Failure failure, std::size_t) {
                            failure ? give_up(failure.message()) : on_received();
                          }));
  }

  void on_received() {
    auto& reply = parser_.get();
    const bool accepted = reply.result() == http::status::ok;
    if (accepted && on_line_) hand_over_lines(reply.body());
    if (!done_) return;
    if (reply.body().size() > max_message_bytes) return give_up("the reply is too large");
    if (!parser_.is_done()) return receive();
    if (!accepted)
      return give_up(fmt::format("HTTP {}: {}", reply.result_int(), error_message(reply.body())));
    if (parser_.keep_alive() && endpoint_ == pool_.current) pool_.idle.push_back(std::move(socket_));
    finish(std::move(reply.body()));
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
  Tcp::resolver resolver_;
  TcpSocket socket_;
  Timer timer_;
  http::request<http::string_body> request_;
  boost::beast::flat_buffer buffer_;
  http::response_parser<http::string_body> parser_;
};

void Gateway::Pool::start_waiting() {
  while (!closed && !waiting.empty() && running.size() < max_connections) {
    const std::shared_ptr<Exchange> next = std::move(waiting.front());
    waiting.pop_front();
    running.insert(next);
    next->start();
  }
}

Gateway::Gateway(EventLoop& loop, std::vector<Address> endpoints)
    : pool_(std::make_unique<Pool>(Pool{.loop = loop, .endpoints = std::move(endpoints)})) {}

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
  for (const auto& exchange : std::exchange(pool_->running, {})) exchange->finish(stopping());
  for (const auto& exchange : std::exchange(pool_->waiting, {})) exchange->finish(stopping());
}

}  // namespace bloomery::etcd
