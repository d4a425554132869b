#pragma once

#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "common/metrics/families.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/http/buffer.hpp"
#include "common/net/http/fair_queue.hpp"
#include "common/net/http/message.hpp"
#include "common/net/http/meter.hpp"
#include "common/net/http/options.hpp"

namespace bloomery::http {

class Connection;

// What the connections of one loop share. Touched only on that loop.
struct Worker {
  EventLoop& loop;
  Handler handler;
  Admit admit;
  Options options;  // `connections` is this loop's share
  std::shared_ptr<Budget> budget;

  Clients clients;
  FairQueue queue;
  bool turn_is_due = false;    // of the queue, after the next reads
  bool turn_is_timed = false;  // in case no request finishes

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

  Meter unrouted{"other", "other"};
  metrics::Gauge http_connections{metrics::http_connections};
  metrics::Gauge resp_connections{metrics::resp_connections};
  metrics::Counter throttled{metrics::throttled};
  metrics::Counter cut_replies{metrics::http_cut};

  // The count of ticks runs up to one behind.
  [[nodiscard]] Duration after(Duration wait) const { return now + tick + wait; }
  [[nodiscard]] bool crowded() const {
    return connections.size() > options.connections - options.connections / 16;
  }
  // The very last are kept for addresses that have few.
  [[nodiscard]] bool nearly_full() const {
    return connections.size() > options.connections - options.connections / 64;
  }
  [[nodiscard]] bool streams_must_end() const { return stopping && now >= streams_end; }
};

}  // namespace bloomery::http
