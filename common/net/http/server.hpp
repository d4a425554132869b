#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "common/metrics/metrics.hpp"
#include "common/net/acceptor.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/http/message.hpp"
#include "common/net/http/options.hpp"

namespace bloomery::http {

class Budget;
struct Worker;

// An HTTP/1.1 server on one port. A connection stays on one loop, and its requests go to that loop's handler.
// Destroying the server closes only the port: what the handlers use must last until stop() has reported, or
// until the loops no longer run.
class Server {
 public:
  struct WorkerSetup {
    EventLoop* loop = nullptr;
    Handler handler;
    Admit admit;  // without one, every request is admitted
  };

  // Starts to accept. Any thread may make it, before or after the loops run.
  Server(Acceptor acceptor, std::vector<WorkerSetup> setups, const Options& options = {});

  // Given the index of the setup whose loop it is called on.
  using Serve = std::function<void(std::size_t index, const std::shared_ptr<Worker>&, Socket)>;

  // A second port, for another protocol. Its connections share the limits on files and memory, and the stop.
  // Call it once at most, and before stop().
  void also_serve(Acceptor acceptor, Serve serve);

  [[nodiscard]] const Address& address() const { return acceptor_.address(); }

  // What the connections hold of Options::buffered_bytes.
  [[nodiscard]] std::size_t buffered_bytes() const;

  // Closes the port and the idle connections, and lets requests in flight finish. Call it once, from any
  // thread. `stopped` runs on one of the loops when the last connection is gone; never, if they end first.
  void stop(std::function<void()> stopped);

 private:
  void start(Acceptor& acceptor, Serve serve);

  Acceptor acceptor_;
  std::optional<Acceptor> second_acceptor_;
  std::shared_ptr<Budget> budget_;
  std::vector<std::shared_ptr<Worker>> workers_;
  metrics::Probe buffered_;
};

}  // namespace bloomery::http
