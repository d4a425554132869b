#include "cli/client/server_link.hpp"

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

Result<Socket> connect_to(const Address& server) {
  EventLoop loop;
  std::optional<Result<Socket>> outcome;
  dial(loop, to_string(server), {.connect_timeout = connect_timeout}, [&](Result<Socket> socket) {
    outcome.emplace(std::move(socket));
    loop.stop();
  });
  loop.run();
  return *std::move(outcome);
}

}  // namespace

Result<std::unique_ptr<ServerLink>> ServerLink::open(const LinkOptions& options) {
  Result<Socket> socket = connect_to(options.address);
  if (!socket) {
    return fail(ErrorCode::unavailable, "cannot reach {} at {}: {}; check {}", options.server,
                to_string(options.address), socket.error().message, options.url_flag);
  }
  const auto insecure = [&options](const Error& error) {
    return fail(ErrorCode::unavailable, "cannot speak TLS with {}: {}; check {} and {}",
                to_string(options.address), error.message, options.url_flag, options.ca_flag);
  };
  const Result<TlsContext> tls =
      options.tls ? TlsContext::client(options.ca_file, options.identity) : TlsContext{};
  if (!tls) return insecure(tls.error());
  auto link = std::make_unique<ServerLink>(*std::move(socket), *tls, options.address.host);
  if (const Result<void> secured = link->handshake(); !secured) return insecure(secured.error());
  return link;
}

Result<void> ServerLink::handshake() {
  for (;;) {
    const Step step = io_.handshake();
    if (step.error) return fail(ErrorCode::unavailable, "{}", step.error.message());
    if (step.wait == Wait::no) return {};
    if (!await_socket(socket_, events_for(step.wait), connect_timeout))
      return fail(ErrorCode::unavailable, "it is silent");
  }
}

void ServerLink::write(std::string_view bytes, Duration timeout) {
  while (!bytes.empty() && !ended_) {
    const Step step = io_.write(bytes);
    bytes.remove_prefix(step.bytes);
    if (step.error) ended_ = step.error.message();
    if (step.wait == Wait::no) continue;
    if (!await_socket(socket_, POLLIN | events_for(step.wait), timeout)) ended_ = "it takes no more";
    read_some();
  }
}

Result<void> ServerLink::read(Duration timeout) {
  while (true) {
    const Step step = read_some();
    if (step.bytes > 0) return {};
    if (ended_) return fail(ErrorCode::unavailable, "{}", *ended_);
    if (!await_socket(socket_, events_for(step.wait), timeout)) ended_ = "it is silent";
  }
}

bool ServerLink::is_readable() {
  read_some();
  return ended_ || !input_.empty();
}

Step ServerLink::read_some() {
  std::array<char, 65536> space;
  const Step step = io_.read(space);
  input_.append(space.data(), step.bytes);
  if (step.error)
    ended_ = step.error == boost::asio::error::eof ? "it closed the connection" : step.error.message();
  return step;
}

}  // namespace bloomery
