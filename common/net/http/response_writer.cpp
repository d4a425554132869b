#include "common/net/http/response_writer.hpp"

#include <fmt/format.h>

#include <array>
#include <boost/beast/http/status.hpp>
#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::http {
namespace {

constexpr unsigned no_content = 204;
constexpr unsigned not_modified = 304;

// One piece costs the kernel less than two.
constexpr std::size_t joined_body_bytes = 256;

// Grows `head` once, and copies each literal without a call.
template <class... Parts>
void append(std::string& head, const Parts&... parts) {
  const std::size_t start = head.size();
  head.resize(start + (std::string_view{parts}.size() + ...));
  char* out = head.data() + start;
  ((out += std::string_view{parts}.copy(out, std::string_view::npos)), ...);
}

std::string_view text_of(const fmt::format_int& number) { return {number.data(), number.size()}; }

// Replaces `head` with the status line and headers, up to and including the empty line.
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

// Makes a chunk of `piece`, which is to be sent after `before`. An empty one is the last.
void frame_chunk(std::string& before, std::string& piece) {
  before += fmt::format("{:x}\r\n", piece.size());
  piece += "\r\n";
}

}  // namespace

ResponseWriter::~ResponseWriter() {
  if (!source_) return;
  connection_.channel().reset();
  connection_.close_stream();
}

void ResponseWriter::write_continue() {
  interim_ = true;
  head_ = "HTTP/1.1 100 Continue\r\n\r\n";
  send();
}

void ResponseWriter::write(Response&& response, const Framing& framing) {
  interim_ = false;
  write_head(response, framing, connection_.worker().date, head_);
  if (!framing.head_only && !response.more && response.body.size() <= joined_body_bytes) {
    head_ += response.body;
  } else if (!framing.head_only) {
    body_ = std::move(response.body);
  }
  if (!framing.head_only && response.more) {
    source_ = std::make_unique<decltype(Response::more)>(std::move(response.more));
    connection_.open_stream();
    chunked_ = !framing.http_1_0;
    if (chunked_ && !body_.empty()) frame_chunk(head_, body_);
  }
  if (!source_) work_.release();
  if (!body_.empty() || source_) return send();
  // Together with the other small replies of this turn of the loop.
  connection_.channel().write(head_, connection_.then<&ResponseWriter::on_sent>(this));
}

// Through the loop, since the pieces may all be ready at once.
void ResponseWriter::ask_for_piece() {
  awaits_piece_ = true;
  connection_.worker().loop.post([this, owner = connection_.shared_from_this()] {
    (*source_)([this, owner](Result<std::string> piece) { on_piece(std::move(piece)); });
  });
}

void ResponseWriter::on_piece(Result<std::string> piece) {
  INVARIANT(awaits_piece_);
  if (!piece || connection_.worker().streams_must_end()) return cut();
  awaits_piece_ = false;
  head_.clear();
  body_ = *std::move(piece);
  if (body_.empty()) end_stream();
  if (chunked_) frame_chunk(head_, body_);
  connection_.timeout().resume();
  send();
}

// Most replies fit the kernel's buffer, and then need no turn of the loop.
void ResponseWriter::send() {
  const std::size_t of_head = std::min(sent_, head_.size());
  const std::size_t of_body = sent_ - of_head;
  const std::array<iovec, 2> unsent{
      {{head_.data() + of_head, head_.size() - of_head}, {body_.data() + of_body, body_.size() - of_body}}};
  Channel::Failure failure;
  const std::size_t bytes = connection_.channel().write_now(unsent, failure);
  on_sent(failure == boost::asio::error::would_block ? Channel::Failure{} : failure, bytes);
}

void ResponseWriter::on_writable(Channel::Failure failure, std::size_t /*bytes*/) {
  failure ? on_sent(failure, 0) : send();
}

void ResponseWriter::on_sent(Channel::Failure failure, std::size_t bytes) {
  if (failure) {
    sent_ = 0;
    connection_.channel().close();
    end_stream();
    return on_written_(failure);
  }
  sent_ += bytes;
  const bool all = sent_ == head_.size() + body_.size();
  if (source_ || !all) connection_.timeout().moved(bytes);
  if (all) {
    sent_ = 0;
    connection_.charge(0);
    std::string{}.swap(body_);
    return source_ ? ask_for_piece() : on_written_({});
  }

  if (!connection_.is_charged()) {
    connection_.charge(body_.size());
    // Requests that were admitted together can bring more replies than there is room for.
    if (!interim_ && connection_.worker().budget->overdrawn()) return cut();
  }
  connection_.channel().when_writable(connection_.then<&ResponseWriter::on_writable>(this));
}

void ResponseWriter::cut() {
  if (connection_.channel().is_open()) connection_.worker().cut_replies.add();
  connection_.channel().reset();
  end_stream();
}

// The source is destroyed later: it may hold this connection, and may be what is calling it.
void ResponseWriter::end_stream() {
  if (!source_) return;
  connection_.close_stream();
  work_.release();
  connection_.worker().loop.post([ended = std::shared_ptr{std::move(source_)}] {});
}

}  // namespace bloomery::http
