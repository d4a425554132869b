#pragma once

#include "router/http/call.hpp"
#include "router/http/keys/json_requests.hpp"
#include "router/service/keys/key_meters.hpp"

namespace bloomery::api {

// Serves the checks and adds of one loop that name their filters in the body.
class ManyHandler {
 public:
  [[nodiscard]] Started start(const KeyOperationInfo& operation, Call& call);

 private:
  JsonRequests json_;
  KeyMeters meters_;
};

}  // namespace bloomery::api
