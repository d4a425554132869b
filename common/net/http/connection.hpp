#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "common/metrics/families.hpp"
#include "common/net/acceptor.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/http/buffer.hpp"
#include "common/net/http/message.hpp"
#include "common/net/http/meter.hpp"
#include "common/net/http/options.hpp"

namespace bloomery::http {

// What the sweep and a stop need of a connection.
class Connection {
 public:
  virtual ~Connection() = default;

  // Neither destroys the connection before it returns.
  virtual void on_tick() = 0;
  virtual void on_stop() = 0;
};

enum class Port : std::uint8_t { http, resp };

// Connections that will take the same step, one after the other, at the end of this turn of the loop.
using Round = std::vector<std::shared_ptr<Connection>>;

// What the connections of one loop share. Touched only on that loop.
struct Worker {
  EventLoop& loop;
  Handler handler;
  Screen screen;
  Options options;  // `connections` is this loop's share
  std::shared_ptr<Budget> budget;

  // Time is counted in ticks, so no request reads a clock or sets a timer, and a pause of the whole process
  // is not held against its clients.
  Duration tick{};
  Duration now{};
  std::string date;  // for the Date header

  bool stopping = false;
  Duration streams_end{};  // once stopping
  std::size_t streams = 0;
  std::unordered_set<Connection*> connections;
  std::vector<char> discarded;  // where input goes that will get no answer
  std::weak_ptr<Round> senders;
  std::weak_ptr<Round> readers;

  Meter unrouted{"other", "other"};
  std::array<metrics::Gauge, 2> open_by_port{metrics::Gauge{metrics::http_connections},
                                             metrics::Gauge{metrics::resp_connections}};
  metrics::Counter cut_replies{metrics::http_cut};

  void join(Connection* connection, Port port) {
    connections.insert(connection);
    open_by_port[static_cast<std::size_t>(port)].add(1);
  }
  void leave(Connection* connection, Port port) {
    connections.erase(connection);
    open_by_port[static_cast<std::size_t>(port)].add(-1);
  }

  // The count of ticks runs up to one behind.
  [[nodiscard]] Duration after(Duration wait) const { return now + tick + wait; }
  [[nodiscard]] bool crowded() const {
    return connections.size() > options.connections - options.connections / 16;
  }
};

// The connection is owned by whatever it waits for: a read, a write or the handler's Reply.
void serve_connection(std::shared_ptr<Worker> worker, Socket socket);

}  // namespace bloomery::http
