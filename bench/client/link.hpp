#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "bench/client/protocol.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/tls.hpp"

namespace bloomery::bench {

// A connection with one request in flight. It dials when it must, and moves on to the next endpoint when its
// own fails. It belongs to its loop, and must last for as long as that runs.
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
