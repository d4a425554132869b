#pragma once

#include <memory>

#include "common/net/acceptor.hpp"
#include "router/resp/front.hpp"

namespace bloomery::resp {

// The connection is owned by whatever it waits for: a read, a write or its session.
void serve_connection(Front& front, std::shared_ptr<http::Worker> worker, Socket socket);

}  // namespace bloomery::resp
