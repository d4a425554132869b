#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "common/net/http/server.hpp"
#include "common/net/secret.hpp"

namespace bloomery::node {

struct HealthAccess {
  std::vector<Secret> tokens;  // /metrics needs one of those that are not empty, if there are any

  // Without a token, the names that it answers to beside localhost and IP addresses. If there are none, a
  // port beyond loopback answers to all.
  std::vector<std::string> allowed_hosts;
  bool is_loopback = true;
};

// A node's /healthz, /readyz and /metrics. `ready` must outlive the loop's run.
[[nodiscard]] http::Server::WorkerSetup health_worker(EventLoop& loop, const std::atomic<bool>& ready,
                                                      HealthAccess access);

}  // namespace bloomery::node
