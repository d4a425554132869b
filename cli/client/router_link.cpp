#include "cli/client/router_link.hpp"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <boost/asio/error.hpp>
#include <cerrno>
#include <system_error>

namespace bloomery {
namespace {

using Step = TlsSession::Step;
using Wait = TlsSession::Wait;

constexpr Duration connect_timeout = 5s;

// False if the time ran out.
bool await_socket(const Socket& socket, int events, Duration timeout) {
  pollfd interest{.fd = socket.descriptor(), .events = static_cast<short>(events)};
  return TEMP_FAILURE_RETRY(poll(&interest, 1, static_cast<int>(timeout / 1ms))) > 0;
}

int events_for(Wait wait) { return wait == Wait::writable ? POLLOUT : POLLIN; }

Step step_of(ssize_t result, Wait wait) {
  if (result > 0) return {.bytes = static_cast<std::size_t>(result)};
  if (result == 0) return {.error = boost::asio::error::eof};
  if (errno == EAGAIN) return {.wait = wait};
  return {.error = {errno, boost::system::system_category()}};
}

Result<Socket> connect_to(const Address& router) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(router.host.c_str(), std::to_string(router.port).c_str(), &hints, &found)) {
    return fail(ErrorCode::unavailable, "{}", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner{found, freeaddrinfo};
  int error = 0;
  for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
    Socket socket{::socket(next->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                  next->ai_family == AF_INET6};
    error = connect(socket.descriptor(), next->ai_addr, next->ai_addrlen) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
      error = ETIMEDOUT;
      socklen_t size = sizeof error;
      if (await_socket(socket, POLLOUT, connect_timeout))
        getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
    }
    if (error != 0) continue;
    const int on = 1;
    setsockopt(socket.descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return socket;
  }
  return fail(ErrorCode::unavailable, "{}", std::generic_category().message(error));
}

}  // namespace

Result<std::unique_ptr<RouterLink>> RouterLink::open(const ClientOptions& options) {
  Result<Socket> socket = connect_to(options.router);
  if (!socket) {
    return fail(ErrorCode::unavailable, "cannot reach a router at {}: {}; check --url",
                to_string(options.router), socket.error().message);
  }
  auto link = std::make_unique<RouterLink>(*std::move(socket));
  if (const Result<void> secured = options.https ? link->shake_hands(options) : Result<void>{}; !secured) {
    return fail(ErrorCode::unavailable, "cannot speak TLS with {}: {}; check --url and --ca-file",
                to_string(options.router), secured.error().message);
  }
  return link;
}

Result<void> RouterLink::shake_hands(const ClientOptions& options) {
  const Result<TlsContext> context = TlsContext::client(options.ca_file);
  if (!context) return fail(context.error());
  tls_ = std::make_unique<TlsSession>(*context, socket_.descriptor(), options.router.host);
  for (;;) {
    const Step step = tls_->handshake();
    if (step.error) return fail(ErrorCode::unavailable, "{}", step.error.message());
    if (step.wait == Wait::no) return {};
    if (!await_socket(socket_, events_for(step.wait), connect_timeout))
      return fail(ErrorCode::unavailable, "it is silent");
  }
}

void RouterLink::write(std::string_view bytes, Duration timeout) {
  while (!bytes.empty() && !ended_) {
    const Step step = write_some(bytes);
    bytes.remove_prefix(step.bytes);
    if (step.error) ended_ = step.error.message();
    if (step.wait == Wait::no) continue;
    if (!await_socket(socket_, POLLIN | events_for(step.wait), timeout)) ended_ = "it takes no more";
    read_some();
  }
}

Result<void> RouterLink::read(Duration timeout) {
  while (true) {
    const Step step = read_some();
    if (step.bytes > 0) return {};
    if (ended_) return fail(ErrorCode::unavailable, "{}", *ended_);
    if (!await_socket(socket_, events_for(step.wait), timeout)) ended_ = "it is silent";
  }
}

bool RouterLink::has_news() {
  read_some();
  return ended_ || !input_.empty();
}

Step RouterLink::read_some() {
  std::array<char, 65536> space;
  const Step step =
      tls_ ? tls_->read(space)
           : step_of(TEMP_FAILURE_RETRY(recv(socket_.descriptor(), space.data(), space.size(), 0)),
                     Wait::readable);
  input_.append(space.data(), step.bytes);
  if (step.error)
    ended_ = step.error == boost::asio::error::eof ? "it closed the connection" : step.error.message();
  return step;
}

Step RouterLink::write_some(std::string_view bytes) {
  // NOLINTNEXTLINE(*-const-cast): iovec has no constant form
  const iovec piece{const_cast<char*>(bytes.data()), bytes.size()};
  if (tls_) return tls_->write({&piece, 1});
  return step_of(TEMP_FAILURE_RETRY(send(socket_.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL)),
                 Wait::writable);
}

}  // namespace bloomery
