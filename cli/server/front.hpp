#pragma once

#include <spdlog/spdlog.h>

#include <optional>
#include <utility>

#include "cli/flags/server_options.hpp"
#include "router/router_server.hpp"

// What `serve` and `router` have in common.
namespace bloomery {

inline RouterServer::Options front_options(const FrontOptions& options) {
  const Security& security = options.security;
  return {.router = {.request_timeout = options.request_timeout},
          .http = {.tls = security.peers.listening_tls},
          .access = {.tokens = {.full = security.token, .read = security.read_token},
                     .allowed_hosts = security.allowed_hosts,
                     .allow_anonymous = security.allow_anonymous}};
}

inline std::string url_of(const Address& address, const Security& security) {
  return fmt::format("{}://{}", security.peers.listening_tls ? "https" : "http", to_string(address));
}

inline Result<std::optional<Acceptor>> open_resp_port(const std::optional<Address>& address) {
  if (!address) return std::optional<Acceptor>{};
  return Acceptor::listen(*address).map([](Acceptor port) { return std::optional{std::move(port)}; });
}

inline void serve_resp_port(RouterServer& router, std::optional<Acceptor> port, const Security& security) {
  if (!port) return;
  spdlog::info("Redis clients can use {}://{}", security.peers.listening_tls ? "rediss" : "redis",
               to_string(port->address()));
  router.serve_resp(*std::move(port));
}

}  // namespace bloomery
