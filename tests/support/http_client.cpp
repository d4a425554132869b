#include "tests/support/http_client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cctype>
#include <limits>
#include <utility>

namespace bloomery::test {
namespace {

namespace http = boost::beast::http;
using Parser = http::response_parser<http::string_body>;

// Returns why no whole reply came, or nothing.
std::string read_reply(TcpClient& connection, Parser& parser) {
  std::string unparsed;
  while (!parser.is_done()) {
    const std::optional<std::string> more = connection.receive();
    if (!more) return "timed out";
    if (more->empty() && !parser.is_header_done()) return "the server closed the connection";
    boost::system::error_code error;
    if (more->empty()) {
      parser.put_eof(error);
    } else {
      unparsed += *more;
      unparsed.erase(0, parser.put(boost::asio::buffer(unparsed), error));
    }
    if (error && error != http::error::need_more) return error.message();
  }
  return {};
}

HttpReply to_reply(http::response<http::string_body> message) {
  HttpReply reply{.status = static_cast<int>(message.result_int()), .body = std::move(message.body())};
  for (const auto& field : message) {
    std::string name{field.name_string()};
    std::ranges::transform(name, name.begin(),
                           [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
    reply.headers[name] = field.value();
  }
  return reply;
}

}  // namespace

HttpReply HttpClient::request(std::string_view method, std::string_view target, std::string_view body,
                              const Headers& headers) {
  if (!connection_ || connection_->is_readable()) connection_.emplace(port_, timeout_, tls_);
  if (!connection_->connected()) {
    connection_.reset();
    return {.body = "cannot connect"};
  }

  std::string message = fmt::format("{} {} HTTP/1.1\r\nHost: 127.0.0.1:{}\r\nContent-Length: {}\r\n", method,
                                    target, port_, body.size());
  if (!token_.empty()) message += fmt::format("Authorization: Bearer {}\r\n", token_);
  for (const auto& [name, value] : headers) message += fmt::format("{}: {}\r\n", name, value);
  // A server may refuse a body before it has read it, so a reply is worth reading even after a failed send.
  const bool sent = connection_->send(message.append("\r\n").append(body));

  Parser parser;
  parser.eager(true);
  parser.skip(method == "HEAD");
  parser.body_limit(std::numeric_limits<std::uint64_t>::max());
  std::string failure = read_reply(*connection_, parser);
  if (!sent || !failure.empty() || !parser.keep_alive()) connection_.reset();
  return failure.empty() ? to_reply(parser.release()) : HttpReply{.body = std::move(failure)};
}

}  // namespace bloomery::test
