#pragma once

#include "cli/server_options.hpp"
#include "router/router_server.hpp"

namespace bloomery {

// What `serve` and `router` have in common.
inline RouterServer::Options front_options(const Security& security, Duration request_timeout) {
  return {.router = {.request_timeout = request_timeout},
          .http = {.tls = security.peers.listening_tls},
          .guard = {.tokens = {.full = security.token, .read = security.read_token},
                    .allowed_hosts = security.allowed_hosts,
                    .allow_anonymous = security.allow_anonymous}};
}

inline std::string url_of(const Address& address, const Security& security) {
  return fmt::format("{}://{}", security.peers.listening_tls ? "https" : "http", to_string(address));
}

}  // namespace bloomery
