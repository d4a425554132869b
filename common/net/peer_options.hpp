#pragma once

#include <string>

#include "common/base/time.hpp"
#include "common/net/tls.hpp"

namespace bloomery {

// How routers and nodes meet. All of a cluster have the same secret or none, and all use TLS or none.
struct PeerOptions {
  std::string secret;
  TlsContext listening_tls;
  TlsContext dialling_tls;
  Duration hello_timeout = 5s;
};

}  // namespace bloomery
