#include "cli/client/router_client.hpp"

#include <boost/beast/core/basic_stream.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <utility>

#include "common/net/asio.hpp"

namespace bloomery {
namespace {

namespace beast = boost::beast;

constexpr Duration connect_timeout = 5s;
constexpr unsigned http_1_1 = 11;

}  // namespace

Result<RouterReply> ask_router(const Address& router, std::string_view method, std::string_view target,
                               Duration timeout) {
  boost::asio::io_context context;
  beast::basic_stream<Tcp, Executor> stream{context.get_executor()};
  beast::error_code error;

  // Beast times only asynchronous operations, so each is started and then run to its end.
  const auto note = [&error](beast::error_code outcome, const auto& /*result*/) { error = outcome; };
  const auto succeeds = [&] {
    context.restart();
    context.run();
    return !error;
  };

  const auto endpoints = Tcp::resolver{context}.resolve(router.host, std::to_string(router.port), error);
  if (!error) {
    stream.expires_after(connect_timeout);
    stream.async_connect(endpoints, note);
  }
  if (!succeeds()) {
    return fail(ErrorCode::unavailable, "cannot reach a router at {}: {}; check --url", to_string(router),
                error.message());
  }

  beast::http::request<beast::http::empty_body> request;
  request.version(http_1_1);
  request.method_string(method);
  request.target(target);
  request.set(beast::http::field::host, to_string(router));
  request.content_length(0);
  beast::flat_buffer buffer;
  beast::http::response<beast::http::string_body> response;
  stream.expires_after(timeout);
  beast::http::async_write(stream, request, note);
  if (succeeds()) beast::http::async_read(stream, buffer, response, note);
  if (!succeeds()) {
    return fail(ErrorCode::unavailable, "no HTTP reply from {}: {}", to_string(router), error.message());
  }
  return RouterReply{response.result_int(), std::move(response.body())};
}

std::string path_segment(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

}  // namespace bloomery
