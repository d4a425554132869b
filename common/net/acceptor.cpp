#include "common/net/acceptor.hpp"

#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <cerrno>
#include <system_error>

#include "common/base/invariant.hpp"
#include "common/net/asio.hpp"

namespace bloomery {
namespace {

constexpr Duration pause_when_exhausted = 50ms;
constexpr int accepts_per_turn = 64;

void switch_on(const Socket& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.descriptor(), level, option, &on, sizeof on);
}

bool is_exhaustion(int error) {
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

}  // namespace

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string Socket::remote_host() const {
  Tcp::endpoint remote;
  auto size = static_cast<socklen_t>(remote.capacity());
  return getpeername(descriptor_, remote.data(), &size) == 0 ? remote.address().to_string()
                                                             : "an unknown host";
}

// Holds nothing of any loop, so loops and acceptor may be destroyed in any order.
struct Acceptor::State {
  Socket listener;
  Address address;
  std::atomic<bool> stopped = false;
  OnAccept on_accept;
};

// Lives on the first loop, owned by the operation that it waits for.
class Acceptor::Accepting : public std::enable_shared_from_this<Accepting> {
 public:
  Accepting(std::shared_ptr<State> state, std::vector<EventLoop*> loops)
      : state_(std::move(state)),
        loops_(std::move(loops)),
        readiness_(loops_.front()->context(), state_->listener.descriptor()),
        pause_(loops_.front()->context()) {}
  Accepting(const Accepting&) = delete;
  Accepting& operator=(const Accepting&) = delete;
  ~Accepting() { readiness_.release(); }

  void wait() { readiness_.async_wait(Descriptor::wait_read, Resume{shared_from_this()}); }

 private:
  using Descriptor = boost::asio::posix::basic_stream_descriptor<Executor>;

  struct Resume {
    std::shared_ptr<Accepting> self;
    void operator()(boost::system::error_code /*found_by_accept*/) const { self->accept(); }
  };

  void accept() {
    for (int turn = 0; turn < accepts_per_turn && !state_->stopped; ++turn) {
      const int descriptor =
          accept4(state_->listener.descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (descriptor >= 0) {
        exhausted_ = false;
        hand_over(Socket{descriptor, state_->listener.is_ipv6()});
      } else if (is_exhaustion(errno)) {
        pause(errno);
        return;
      } else {
        break;
      }
    }
    if (!state_->stopped) wait();
  }

  // The port stays readable while clients queue, so waiting for it again would spin.
  void pause(int error) {
    if (!std::exchange(exhausted_, true)) {
      spdlog::warn("new clients of {} must wait: {}", to_string(state_->address),
                   std::generic_category().message(error));
    }
    pause_.expires_after(pause_when_exhausted);
    pause_.async_wait(Resume{shared_from_this()});
  }

  void hand_over(Socket socket) {
    switch_on(socket, IPPROTO_TCP, TCP_NODELAY);
    EventLoop& loop = *loops_[accepted_++ % loops_.size()];
    boost::asio::post(loop.context(), [state = state_, &loop, socket = std::move(socket)]() mutable {
      if (!state->stopped) state->on_accept(loop, std::move(socket));
    });
  }

  std::shared_ptr<State> state_;
  std::vector<EventLoop*> loops_;
  Descriptor readiness_;
  Timer pause_;
  std::size_t accepted_ = 0;
  bool exhausted_ = false;
};

Result<Acceptor> Acceptor::listen(const Address& address) {
  const auto refuse = [&](const std::string& cause) {
    return fail(ErrorCode::unavailable, "cannot listen on {}: {}", to_string(address), cause);
  };
  boost::asio::io_context context;
  boost::system::error_code error;
  const auto found = boost::asio::ip::basic_resolver<Tcp, Executor>{context}.resolve(
      address.host, std::to_string(address.port), Tcp::resolver::numeric_service, error);
  if (error) return refuse(error.message());
  const auto ipv4 = std::find_if(found.begin(), found.end(),
                                 [](const auto& one) { return one.endpoint().address().is_v4(); });
  Tcp::endpoint endpoint = ipv4 != found.end() ? *ipv4 : *found.begin();

  Socket listener{socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                  endpoint.address().is_v6()};
  const int descriptor = listener.descriptor();
  if (descriptor < 0) return refuse(std::generic_category().message(errno));
  switch_on(listener, SOL_SOCKET, SO_REUSEADDR);
  auto size = static_cast<socklen_t>(endpoint.size());
  if (bind(descriptor, endpoint.data(), size) != 0 || ::listen(descriptor, SOMAXCONN) != 0 ||
      getsockname(descriptor, endpoint.data(), &size) != 0) {
    return refuse(errno == EADDRINUSE ? "the port is in use" : std::generic_category().message(errno));
  }
  return Acceptor{std::make_shared<State>(std::move(listener), Address{address.host, endpoint.port()})};
}

const Address& Acceptor::address() const { return state_->address; }

void Acceptor::start(std::vector<EventLoop*> loops, OnAccept on_accept) {
  INVARIANT(!loops.empty() && !state_->on_accept);
  state_->on_accept = std::move(on_accept);
  std::make_shared<Accepting>(state_, std::move(loops))->wait();
}

void Acceptor::stop() {
  // Unlike close(), this is safe beside an accept on another thread, and wakes the loop that waits.
  if (state_ && !state_->stopped.exchange(true)) shutdown(state_->listener.descriptor(), SHUT_RDWR);
}

}  // namespace bloomery
