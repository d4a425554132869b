#pragma once

#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/time.hpp"
#include "common/net/address.hpp"

namespace bloomery {

struct RouterReply {
  unsigned status = 0;
  std::string body;
};

// One blocking HTTP request with no body, on a connection of its own. Fails only if no whole reply came.
Result<RouterReply> ask_router(const Address& router, std::string_view method, std::string_view target,
                               Duration timeout);

// `text` as one segment of a path.
std::string path_segment(std::string_view text);

}  // namespace bloomery
