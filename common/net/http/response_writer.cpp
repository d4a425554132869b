#include "common/net/http/response_writer.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <boost/beast/http/status.hpp>
#include <ctime>

#include "common/base/invariant.hpp"

namespace bloomery::http {
namespace {

constexpr unsigned no_content = 204;

void append_field(std::string& head, std::string_view name, std::string_view value) {
  head.append(name).append(": ").append(value).append("\r\n");
}

}  // namespace

void write_head(const Response& response, const Framing& framing, std::string_view date, std::string& head) {
  namespace beast = boost::beast::http;
  const std::string_view reason = beast::obsolete_reason(static_cast<beast::status>(response.status));
  head.assign("HTTP/1.1 ").append(fmt::format_int{response.status}.c_str()).append(" ");
  head.append(reason).append("\r\n");

  append_field(head, "Date", date);
  if (response.status == no_content) {
    INVARIANT(response.body.empty());
  } else {
    append_field(head, "Content-Type", response.content_type);
    if (!response.more) {
      append_field(head, "Content-Length", fmt::format_int{response.body.size()}.c_str());
    } else if (!framing.http_1_0) {
      append_field(head, "Transfer-Encoding", "chunked");
    }
  }
  if (!framing.keep_alive) {
    append_field(head, "Connection", "close");
  } else if (framing.http_1_0) {
    append_field(head, "Connection", "keep-alive");
  }
  for (const auto& [name, value] : response.headers) {
    INVARIANT(value.find_first_of("\r\n") == std::string::npos);
    append_field(head, name, value);
  }
  head.append("\r\n");
}

void frame_chunk(std::string& before, std::string& piece) {
  before += fmt::format("{:x}\r\n", piece.size());
  piece += "\r\n";
}

std::string current_date() { return fmt::format("{:%a, %d %b %Y %T} GMT", fmt::gmtime(std::time(nullptr))); }

}  // namespace bloomery::http
