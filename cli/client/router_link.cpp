#include "cli/client/router_link.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "common/net/dial.hpp"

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

Result<Socket> connect_to(const Address& router) {
  EventLoop loop;
  std::optional<Result<Socket>> outcome;
  dial(loop, to_string(router), {.connect_timeout = connect_timeout}, [&](Result<Socket> socket) {
    outcome.emplace(std::move(socket));
    loop.stop();
  });
  loop.run();
  return *std::move(outcome);
}

}  // namespace

Result<std::unique_ptr<RouterLink>> RouterLink::open(const ClientOptions& options) {
  Result<Socket> socket = connect_to(options.router);
  if (!socket) {
    return fail(ErrorCode::unavailable, "cannot reach a router at {}: {}; check --url",
                to_string(options.router), socket.error().message);
  }
  const auto insecure = [&options](const Error& error) {
    return fail(ErrorCode::unavailable, "cannot speak TLS with {}: {}; check --url and --ca-file",
                to_string(options.router), error.message);
  };
  const Result<TlsContext> tls = options.https ? TlsContext::client(options.ca_file) : TlsContext{};
  if (!tls) return insecure(tls.error());
  auto link = std::make_unique<RouterLink>(*std::move(socket), *tls, options.router.host);
  if (const Result<void> secured = link->handshake(); !secured) return insecure(secured.error());
  return link;
}

Result<void> RouterLink::handshake() {
  for (;;) {
    const Step step = io_.handshake();
    if (step.error) return fail(ErrorCode::unavailable, "{}", step.error.message());
    if (step.wait == Wait::no) return {};
    if (!await_socket(socket_, events_for(step.wait), connect_timeout))
      return fail(ErrorCode::unavailable, "it is silent");
  }
}

void RouterLink::write(std::string_view bytes, Duration timeout) {
  while (!bytes.empty() && !ended_) {
    const Step step = io_.write(bytes);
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

bool RouterLink::is_readable() {
  read_some();
  return ended_ || !input_.empty();
}

Step RouterLink::read_some() {
  std::array<char, 65536> space;
  const Step step = io_.read(space);
  input_.append(space.data(), step.bytes);
  if (step.error)
    ended_ = step.error == boost::asio::error::eof ? "it closed the connection" : step.error.message();
  return step;
}

}  // namespace bloomery
