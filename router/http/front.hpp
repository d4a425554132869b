#pragma once

#include "common/net/http/message.hpp"
#include "router/filter_service.hpp"
#include "router/http/key_reader.hpp"

namespace bloomery {

// The HTTP API of docs/api.md over one loop's FilterService. It must outlast the service's callbacks.
class HttpFront {
 public:
  explicit HttpFront(FilterService& service) : service_(service) {}

  void handle(const http::Request& request, http::Reply reply);

  // For an http::Server's lane on the service's loop.
  [[nodiscard]] http::Handler handler();

 private:
  FilterService& service_;
  api::KeyReader key_reader_;
};

}  // namespace bloomery
