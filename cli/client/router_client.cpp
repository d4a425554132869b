#include "cli/client/router_client.hpp"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <limits>
#include <nlohmann/json.hpp>

#include "common/base/limits.hpp"

namespace bloomery {
namespace {

namespace beast = boost::beast;

ErrorCode code_of(unsigned status, std::string_view code) {
  if (status == 401 || status == 403) return ErrorCode::unauthorized;
  if (status == 429 || status == 503) return ErrorCode::unavailable;
  if (status == 412) return ErrorCode::precondition_failed;
  return code_named(code);
}

// The router's advice is in the API's terms.
const char* flag_hint(unsigned status, ErrorCode code) {
  if (status == 401) return " (--token or --token-file sends it)";
  if (code == ErrorCode::would_shrink) return " (--allow-shrink sends it)";
  if (code == ErrorCode::rebuilding) return " (bloomery rebuild NAME --abandon ends it)";
  return "";
}

std::optional<Error> refusal_in(const std::string& body, unsigned status) {
  try {
    const nlohmann::json error = nlohmann::json::parse(body).at("error");
    const ErrorCode code = code_of(status, error.at("code").get<std::string>());
    return Error{code, error.at("message").get<std::string>() + flag_hint(status, code)};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

ErrorCode code_named(std::string_view code) {
  if (code == "overloaded" || code == "unavailable") return ErrorCode::unavailable;
  if (code == "incompatible") return ErrorCode::incompatible;
  if (code == "filter_exists") return ErrorCode::filter_exists;
  if (code == "filter_full") return ErrorCode::filter_full;
  if (code == "would_shrink") return ErrorCode::would_shrink;
  if (code == "filling") return ErrorCode::filling;
  if (code == "rebuilding") return ErrorCode::rebuilding;
  if (code == "not_found") return ErrorCode::not_found;
  return code == "filter_not_found" ? ErrorCode::filter_not_found : ErrorCode::invalid_request;
}

Result<std::string> RouterClient::ask(const RouterRequest& request, const Sink& sink, Duration timeout) {
  return send(request).and_then([&] { return receive(sink, timeout); });
}

Result<void> RouterClient::send_head(const RouterRequest& request, std::string_view framing) {
  if (link_ && link_->is_readable()) link_.reset();
  if (!link_) {
    Result<std::unique_ptr<ServerLink>> link =
        ServerLink::open({options_.router, options_.https, options_.ca_file});
    if (!link) return fail(link.error());
    link_ = *std::move(link);
  }
  std::string head = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\n{}\r\n", request.method, request.target,
                                 to_string(options_.router), framing);
  if (!options_.token.empty()) head += fmt::format("Authorization: Bearer {}\r\n", options_.token);
  for (const auto& [name, value] : request.headers) head += fmt::format("{}: {}\r\n", name, value);
  link_->write(head + "\r\n", silence_timeout);
  return {};
}

Result<void> RouterClient::send(const RouterRequest& request) {
  return send_head(request, fmt::format("Content-Length: {}", request.body.size())).map([&] {
    link_->write(request.body, silence_timeout);
  });
}

Result<std::string> RouterClient::upload(const RouterRequest& request, const Source& source) {
  if (const Result<void> sent = send_head(request, "Transfer-Encoding: chunked"); !sent)
    return fail(sent.error());
  while (!link_->is_readable()) {
    const Result<std::string_view> piece = source();
    if (!piece) return hang_up(piece.error());
    link_->write(fmt::format("{:x}\r\n{}\r\n", piece->size(), *piece), silence_timeout);
    if (piece->empty()) return receive();
  }
  Result<std::string> early = receive();
  link_.reset();
  return early;
}

Result<std::string> RouterClient::receive(const Sink& sink, Duration timeout) {
  if (!link_) return fail(ErrorCode::unavailable, "the connection to the router was lost");
  beast::http::response_parser<beast::http::string_body> parser;
  parser.body_limit(sink ? std::numeric_limits<std::uint64_t>::max() : limits::request_bytes);
  const auto succeeded = [&parser] {
    return parser.is_header_done() && parser.get().result_int() / 100 == 2;
  };
  const auto broken = [&](std::string_view cause) {
    return hang_up(make_error(ErrorCode::unavailable, "{} from {}: {}",
                              succeeded() ? "the reply broke off midway" : "no HTTP reply",
                              to_string(options_.router), cause));
  };
  for (std::string& input = link_->input(); !parser.is_done();) {
    beast::error_code error = beast::http::error::need_more;
    if (!input.empty()) input.erase(0, parser.put(boost::asio::buffer(input), error));
    if (std::string& body = parser.get().body(); sink && succeeded() && !body.empty()) {
      if (const Result<void> taken = sink(body); !taken) return hang_up(taken.error());
      body.clear();
    }
    if (error == beast::http::error::need_more) {
      if (const Result<void> more = link_->read(timeout); !more) return broken(more.error().message);
    } else if (error) {
      return broken(error.message());
    }
  }
  if (!parser.keep_alive()) link_.reset();
  not_modified_ = parser.get().result() == beast::http::status::not_modified;
  if (succeeded() || not_modified_) return std::move(parser.get().body());
  const unsigned status = parser.get().result_int();
  if (std::optional<Error> error = refusal_in(parser.get().body(), status)) {
    refusal_ = std::move(parser.get().body());
    return fail(*std::move(error));
  }
  return fail(ErrorCode::unavailable, "{} answered {}, and not as a router does; check --url",
              to_string(options_.router), status);
}

tl::unexpected<Error> RouterClient::hang_up(Error error) {
  link_.reset();
  return fail(std::move(error));
}

}  // namespace bloomery
