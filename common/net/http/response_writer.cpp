#include "common/net/http/response_writer.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <boost/beast/http/status.hpp>
#include <ctime>

#include "common/base/invariant.hpp"

namespace bloomery::http {
namespace {

constexpr unsigned no_content = 204;
constexpr unsigned not_modified = 304;

// Grows `head` once, and copies each literal without a call.
template <class... Parts>
void append(std::string& head, const Parts&... parts) {
  const std::size_t start = head.size();
  head.resize(start + (std::string_view{parts}.size() + ...));
  char* out = head.data() + start;
  ((out += std::string_view{parts}.copy(out, std::string_view::npos)), ...);
}

std::string_view text_of(const fmt::format_int& number) { return {number.data(), number.size()}; }

}  // namespace

void write_head(const Response& response, const Framing& framing, std::string_view date, std::string& head) {
  namespace beast = boost::beast::http;
  const std::string_view reason = beast::obsolete_reason(static_cast<beast::status>(response.status));
  head.clear();
  append(head, "HTTP/1.1 ", text_of(fmt::format_int{response.status}), " ", reason, "\r\nDate: ", date,
         "\r\nCache-Control: ", response.cache_control, "\r\n");
  if (response.status == no_content || response.status == not_modified) {
    INVARIANT(response.body.empty());
  } else if (!response.more) {
    append(head, "Content-Type: ", response.content_type,
           "\r\nContent-Length: ", text_of(fmt::format_int{response.body.size()}), "\r\n");
  } else {
    append(head, "Content-Type: ", response.content_type, "\r\n");
    if (!framing.http_1_0) append(head, "Transfer-Encoding: chunked\r\n");
  }
  if (!framing.keep_alive) {
    append(head, "Connection: close\r\n");
  } else if (framing.http_1_0) {
    append(head, "Connection: keep-alive\r\n");
  }
  for (const auto& [name, value] : response.headers) {
    INVARIANT(value.find_first_of("\r\n") == std::string::npos);
    append(head, name, ": ", value, "\r\n");
  }
  head.append("\r\n");
}

void frame_chunk(std::string& before, std::string& piece) {
  before += fmt::format("{:x}\r\n", piece.size());
  piece += "\r\n";
}

std::string current_date() { return fmt::format("{:%a, %d %b %Y %T} GMT", fmt::gmtime(std::time(nullptr))); }

}  // namespace bloomery::http
