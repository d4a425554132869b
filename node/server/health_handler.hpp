#pragma once

#include <atomic>

#include "common/net/http/message.hpp"

namespace bloomery::node {

// A node's /healthz and /readyz. `ready` must outlive the loop's run.
[[nodiscard]] http::Handler health_handler(const std::atomic<bool>& ready);

}  // namespace bloomery::node
