#pragma once

#include <vector>

#include "common/net/http/message.hpp"
#include "common/net/http/meter.hpp"
#include "router/access/guard.hpp"
#include "router/http/keys/key_reader.hpp"
#include "router/service/filter_service.hpp"

namespace bloomery {

// The HTTP API of docs/api.md over one loop's FilterService. It must outlast the service's callbacks.
class HttpFront {
 public:
  explicit HttpFront(FilterService& service, api::Guard guard = {});

  // An http::Server's Screen and Handler, for the service's loop. Only the former asks the guard.
  [[nodiscard]] http::Admission screen(const http::Request& request);
  void handle(const http::Request& request, http::Reply reply);

 private:
  FilterService& service_;
  api::Guard guard_;
  api::KeyReader key_reader_;
  std::vector<http::Meter> meters_;  // one for each route
};

}  // namespace bloomery
