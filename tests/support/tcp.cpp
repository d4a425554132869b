#include "tests/support/tcp.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace bloomery::test {
namespace {

Socket open_socket() { return Socket{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), false}; }

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

template <class Value>
void set_option(const Socket& socket, int level, int option, const Value& value) {
  setsockopt(socket.descriptor(), level, option, &value, sizeof value);
}

}  // namespace

// Linux lets a listener share its port with a socket that is only bound, if both have SO_REUSEADDR.
FreePort::FreePort() : reservation_(open_socket()) {
  set_option(reservation_, SOL_SOCKET, SO_REUSEADDR, 1);
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(reservation_.descriptor(), generic, size) != 0 ||
      getsockname(reservation_.descriptor(), generic, &size) != 0) {
    throw std::system_error{errno, std::generic_category(), "reserving a port"};
  }
  number_ = ntohs(address.sin_port);
}

template <class Call>
std::optional<TlsSession::Step> TcpClient::finish(Call call) {
  for (;;) {
    const TlsSession::Step step = call();
    if (step.wait == TlsSession::Wait::no) return step;
    pollfd interest{.fd = socket_.descriptor(), .events = POLLIN};
    if (step.wait == TlsSession::Wait::writable) interest.events = POLLOUT;
    if (poll(&interest, 1, static_cast<int>(timeout_ / 1ms)) == 0) return std::nullopt;
  }
}

TcpClient::TcpClient(std::uint16_t port, Duration timeout, const TlsContext& tls)
    : socket_(open_socket()), timeout_(timeout) {
  const timeval limit{.tv_sec = timeout / 1s, .tv_usec = (timeout % 1s).count()};
  set_option(socket_, SOL_SOCKET, SO_RCVTIMEO, limit);
  set_option(socket_, SOL_SOCKET, SO_SNDTIMEO, limit);
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  const sockaddr_in address = loopback(port);
  connected_ =
      connect(socket_.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  if (!connected_ || !tls) return;
  tls_ = std::make_unique<TlsSession>(tls, socket_.descriptor(), "127.0.0.1");
  const auto step = finish([this] { return tls_->handshake(); });
  connected_ = step && !step->error;
}

bool TcpClient::send(std::string_view bytes) {
  while (tls_ && !bytes.empty()) {
    const iovec piece{const_cast<char*>(bytes.data()), bytes.size()};
    const auto step = finish([&] { return tls_->write({&piece, 1}); });
    if (!step || step->error) return false;
    bytes.remove_prefix(step->bytes);
  }
  while (!bytes.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket_.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

std::optional<std::string> TcpClient::receive() {
  std::array<char, 65536> buffer;
  if (tls_) {
    const auto step = finish([&] { return tls_->read(buffer); });
    if (!step) return std::nullopt;
    return std::string{buffer.data(), step->bytes};
  }
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket_.descriptor(), buffer.data(), buffer.size(), 0));
  if (size >= 0) return std::string{buffer.data(), static_cast<std::size_t>(size)};
  if (errno == EAGAIN) return std::nullopt;
  return "";
}

std::optional<std::string> TcpClient::receive_until_closed() {
  std::string all;
  while (const std::optional<std::string> more = receive()) {
    if (more->empty()) return all;
    all += *more;
  }
  return std::nullopt;
}

bool TcpClient::is_readable() const {
  pollfd interest{.fd = socket_.descriptor(), .events = POLLIN};
  return (tls_ && tls_->holds_input()) || poll(&interest, 1, 0) > 0;
}

}  // namespace bloomery::test
