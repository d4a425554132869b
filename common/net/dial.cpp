#include "common/net/dial.hpp"

#include <fcntl.h>

#include <deque>
#include <memory>
#include <utility>

#include "common/net/asio.hpp"

namespace bloomery {
namespace {

using boost::system::error_code;
using Resolver = boost::asio::ip::basic_resolver<Tcp, Executor>;

class Dialling : public std::enable_shared_from_this<Dialling> {
 public:
  Dialling(EventLoop& loop, std::string address, DialTimes times, Done<Socket> done)
      : address_(std::move(address)),
        times_(times),
        done_(std::move(done)),
        resolver_(loop.context()),
        socket_(loop.context()),
        timer_(loop.context()) {}

  void start() {
    timer_.expires_after(times_.delay);
    timer_.async_wait([self = shared_from_this()](error_code /*never_cancelled*/) { self->resolve(); });
  }

 private:
  void resolve() {
    const Result<Address> address = parse_address(address_);
    if (!address) {
      done_(fail(address.error()));
      return;
    }
    // A loop's look-ups share one thread, where an IP address would queue behind a slow name.
    error_code not_numeric;
    const auto ip = boost::asio::ip::make_address(address->host, not_numeric);
    if (!not_numeric) {
      untried_.emplace_back(ip, address->port);
      try_next({});
      return;
    }
    resolver_.async_resolve(
        address->host, std::to_string(address->port), Resolver::numeric_service,
        [self = shared_from_this()](error_code error, const Resolver::results_type& found) {
          self->untried_.assign(found.begin(), found.end());
          self->try_next(error);
        });
  }

  void try_next(error_code last_error) {
    if (untried_.empty()) {
      done_(fail(ErrorCode::unavailable, "{}", last_error.message()));
      return;
    }
    socket_.async_connect(untried_.front(),
                          [self = shared_from_this()](error_code error) { self->on_connect(error); });
    timer_.expires_after(times_.connect_timeout);
    timer_.async_wait([self = shared_from_this(), left = untried_.size()](error_code /*cancelled*/) {
      if (self->untried_.size() == left) self->close();
    });
  }

  void on_connect(error_code error) {
    const bool is_ipv6 = untried_.front().address().is_v6();
    untried_.pop_front();
    timer_.cancel();
    if (!socket_.is_open() && (!error || error == boost::asio::error::operation_aborted)) {
      error = boost::asio::error::timed_out;
    }
    // With nobody listening, TCP can join a socket to itself, which would then hold the port that we await.
    if (!error && is_connected_to_itself()) error = boost::asio::error::connection_refused;
    if (error) {
      close();
      try_next(error);
      return;
    }
    socket_.set_option(Tcp::no_delay{true}, error);
    Socket connected{socket_.release(error), is_ipv6};
    fcntl(connected.descriptor(), F_SETFD, FD_CLOEXEC);
    done_(std::move(connected));
  }

  [[nodiscard]] bool is_connected_to_itself() const {
    error_code ignored;
    return socket_.local_endpoint(ignored) == socket_.remote_endpoint(ignored);
  }

  // Without lingering, so that the port is free at once.
  void close() {
    error_code ignored;
    socket_.set_option(TcpSocket::linger{true, 0}, ignored);
    socket_.close(ignored);
  }

  std::string address_;
  DialTimes times_;
  Done<Socket> done_;
  Resolver resolver_;
  TcpSocket socket_;
  Timer timer_;
  std::deque<Tcp::endpoint> untried_;
};

}  // namespace

void dial(EventLoop& loop, std::string address, DialTimes times, Done<Socket> done) {
  std::make_shared<Dialling>(loop, std::move(address), times, std::move(done))->start();
}

}  // namespace bloomery
