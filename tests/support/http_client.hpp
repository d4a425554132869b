#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tests/support/tcp.hpp"

namespace bloomery::test {

using Headers = std::map<std::string, std::string>;

struct HttpReply {
  int status = 0;   // 0 if no whole reply came; `body` then says why
  Headers headers;  // names in lower case
  std::string body;
};

// Blocks, keeps its connection alive, and opens another once the server has closed it. It never sends a
// request twice.
class HttpClient {
 public:
  explicit HttpClient(std::uint16_t port, Duration timeout = patience, TlsContext tls = {})
      : port_(port), timeout_(timeout), tls_(std::move(tls)) {}

  // Sent with every request from now on.
  void use_token(std::string token) { token_ = std::move(token); }

  // Later requests go to that port.
  void move_to(std::uint16_t port) {
    port_ = port;
    connection_.reset();
  }

  // `target` goes out as it is given.
  HttpReply request(std::string_view method, std::string_view target, std::string_view body = {},
                    const Headers& headers = {});

  HttpReply get(std::string_view target) { return request("GET", target); }
  HttpReply del(std::string_view target) { return request("DELETE", target); }
  HttpReply put(std::string_view target, std::string_view body) { return request("PUT", target, body); }
  HttpReply post(std::string_view target, std::string_view body, const Headers& headers = {}) {
    return request("POST", target, body, headers);
  }

 private:
  std::uint16_t port_;
  Duration timeout_;
  TlsContext tls_;
  std::string token_;
  std::optional<TcpClient> connection_;
};

}  // namespace bloomery::test
