#pragma once

#include <spdlog/spdlog.h>

#include <optional>
#include <utility>

#include "cli/server_options.hpp"
#include "router/router_server.hpp"

// What `serve` and `router` do about --resp-listen.
namespace bloomery {

inline Result<std::optional<Acceptor>> open_resp_port(const std::optional<Address>& address) {
  if (!address) return std::optional<Acceptor>{};
  Result<Acceptor> acceptor = Acceptor::listen(*address);
  if (!acceptor) return fail(acceptor.error());
  return std::optional<Acceptor>{*std::move(acceptor)};
}

inline void serve_resp_port(RouterServer& router, std::optional<Acceptor> port, const Security& security) {
  if (!port) return;
  spdlog::info("Redis clients can use {}://{}", security.peers.listening_tls ? "rediss" : "redis",
               to_string(port->address()));
  router.serve_resp(*std::move(port));
}

}  // namespace bloomery
