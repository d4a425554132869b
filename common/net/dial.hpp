#pragma once

#include <string>

#include "common/base/error.hpp"
#include "common/net/acceptor.hpp"
#include "common/net/event_loop.hpp"

namespace bloomery {

struct DialTimes {
  Duration delay = 0s;
  // For each IP address of the host. The kernel would wait ever longer between its own tries.
  Duration connect_timeout = 1s;
};

// Takes HOST:PORT, looks a name up off the loop, and tries its addresses in turn. `done` runs on the loop,
// later.
void dial(EventLoop& loop, std::string address, DialTimes times, Done<Socket> done);

}  // namespace bloomery
