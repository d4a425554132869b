#pragma once

#include <optional>
#include <utility>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// Has a router run `request(router, done)`, and runs the cluster until `done` is called.
template <class T, class Request>
T await(Simulation& cluster, std::size_t router_index, Request request, Duration limit = 60s) {
  std::optional<T> result;
  cluster.router(router_index).ask([&](Router& router) {
    request(router, [&result](T given) { result = std::move(given); });
  });
  require(cluster.world.run_until([&] { return result.has_value(); }, limit), "a request was never answered");
  return std::move(result).value();
}

}  // namespace bloomery::sim
