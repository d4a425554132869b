#pragma once

#include "common/base/time.hpp"
#include "common/net/secret.hpp"
#include "common/net/tls.hpp"

namespace bloomery {

// How routers and nodes meet. Any two of a cluster share a value of the secret, or none has one. All use TLS
// or none.
struct PeerOptions {
  Secret secret;
  TlsContext listening_tls;
  TlsContext dialling_tls;
  Duration hello_timeout = 5s;
};

}  // namespace bloomery
