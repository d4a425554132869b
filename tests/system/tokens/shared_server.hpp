#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <string>

#include "tests/router/resp/resp_client.hpp"

namespace bloomery::test {

using Json = nlohmann::json;

inline const std::string admin_token = "the-admin-token";
inline const std::string reader_token = "the-read-token";

inline HttpClient client_with(const Daemon& server, const std::string& token) {
  HttpClient client = server.client();
  client.use_token(token);
  return client;
}

inline std::string make_token(const Daemon& server, const std::string& name, const std::string& settings) {
  const HttpReply reply = client_with(server, admin_token).put("/v1/tokens/" + name, settings);
  EXPECT_EQ(reply.status, 201) << reply.body;
  return Json::parse(reply.body).at("token");
}

inline std::string key_lines(int first, int end) {
  std::string lines;
  for (int key = first; key < end; ++key) lines += std::to_string(key) + '\n';
  return lines;
}

inline const Headers as_lines{{"Content-Type", "text/plain"}};

// A `serve` that teams share, with several loops, so that connections meet different copies of the tokens.
class SharedServer : public testing::Test {
 protected:
  HttpClient http(const std::string& token = admin_token) { return client_with(server_.serve, token); }

  RespClient resp(const std::string& token) {
    RespClient client = server_.client();
    EXPECT_EQ(client.call({"AUTH", token}), "+OK\r\n");
    return client;
  }

  std::string token(const std::string& name, const std::string& settings) {
    return make_token(server_.serve, name, settings);
  }

  RespServe server_{
      {"--token", admin_token, "--read-token", reader_token, "--threads=3", "--max-memory=1GiB"}};
};

}  // namespace bloomery::test
