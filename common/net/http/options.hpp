#pragma once

#include <cstddef>
#include <functional>

#include "common/base/limits.hpp"
#include "common/base/time.hpp"
#include "common/net/tls.hpp"

namespace bloomery::http {

struct Request;

struct Options {
  // Room for the longest key in a query, with every byte escaped.
  std::size_t head_bytes = 4 * limits::key_bytes;
  std::size_t head_fields = 100;
  std::size_t body_bytes = limits::request_bytes;

  // For the requests and unsent replies of all connections, beyond a few KiB that each has of its own.
  std::size_t buffered_bytes = 512 * limits::mib;

  // Fewer if the process may not open as many files. The last few get 429, and any more are closed at once.
  std::size_t connections = 65'536;

  // Uploads and replies that go piece by piece, on each loop.
  std::size_t streams = 16;

  Duration idle_timeout = limits::connection_idle;

  // A request or a reply may stall for this long, or fall this far behind the slowest rate.
  Duration transfer_timeout = 30s;
  std::size_t slowest_bytes_per_second = 8 * limits::kib;

  // While memory or connections run short, one that holds them and moves no byte for this long is closed.
  Duration pressed_timeout = 5s;

  // A request of a heavy client that has had no turn for this long gets 429.
  Duration longest_wait = 5s;

  // Replaces `transfer_timeout` once the server is stopping, whatever the rate.
  Duration stop_timeout = 2s;

  TlsContext tls;  // plain HTTP if it is empty

  // If set, a request also has this much of `buffered_bytes`, for what its handler makes of it, or is
  // refused.
  std::function<std::size_t(const Request&)> working_bytes;
};

}  // namespace bloomery::http
