#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "bench/client/protocol.hpp"
#include "common/net/event_loop.hpp"

struct ssl_ctx_st;

namespace bloomery::bench {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// Trusts the certificates in `ca_file`, or the system's if that is empty.
Result<TlsContext> make_tls_context(const std::string& ca_file);

// A connection with one request in flight. It dials when it must, and moves on to the next endpoint when its
// own fails. It belongs to its loop, and must last for as long as that runs. SIGPIPE must be ignored.
class Link {
 public:
  virtual ~Link() = default;

  // Where the next request will go.
  [[nodiscard]] virtual const Endpoint& endpoint() const = 0;

  // Sends once. `request` must last until `done` runs, which is later. Any failure is the reply's error.
  virtual void send(std::string_view request, std::function<void(Reply&)> done) = 0;

  // Not while a request is in flight.
  virtual void sleep(Duration time, std::function<void()> done) = 0;
};

// `number` picks its first endpoint.
std::unique_ptr<Link> make_link(EventLoop& loop, const Options& options, const Protocol& protocol,
                                TlsContext tls, std::size_t number);

}  // namespace bloomery::bench
