#include "common/net/http/request_reader.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "common/net/http/request_parser.hpp"

namespace bloomery::http {
namespace {

using ParseError = boost::beast::http::error;

// For one chunk's size line, or for the trailers.
constexpr std::size_t chunk_framing_bytes = 16 * limits::kib;

constexpr std::size_t piece_bytes = 256 * limits::kib;

Error head_too_large(const Options& options) {
  return make_error(ErrorCode::too_large, "the URL and headers may have {} bytes and {} fields at most",
                    options.head_bytes, options.head_fields);
}

Error explain(const boost::beast::error_code& failure, const Options& options) {
  if (failure == ParseError::header_limit) return head_too_large(options);
  if (failure == ParseError::body_limit) {
    return make_error(ErrorCode::too_large, "the body is over the limit of {} bytes; send smaller batches",
                      options.body_bytes);
  }
  if (failure == ParseError::bad_version) {
    return make_error(
        ErrorCode::invalid_request,
        "the first line must end in HTTP/1.1 or HTTP/1.0 and CRLF; write a space in a URL as %20");
  }
  return make_error(ErrorCode::invalid_request, "the request is not valid HTTP: {}", failure.message());
}

// Beast takes a coding that it does not know for no body at all, and the body for the next request.
bool has_unknown_transfer_coding(const Request& request) {
  return std::ranges::any_of(request.headers, [](const Header& header) {
    return equal_ignoring_case(header.name, "Transfer-Encoding") &&
           !equal_ignoring_case(header.value, "chunked");
  });
}

}  // namespace

struct RequestReader::Parsing {
  Head head;
  std::optional<RequestParser> parser;
};

RequestReader::RequestReader(const Options& options, Budget& budget)
    : options_(options), budget_(budget), buffer_(budget), parsing_(std::make_unique<Parsing>()) {
  begin_request();
}

RequestReader::~RequestReader() = default;

void RequestReader::begin_request() {
  parsing_->head.clear();
  RequestParser& parser = parsing_->parser.emplace(parsing_->head, options_.head_fields);
  parser.header_limit(static_cast<std::uint32_t>(options_.head_bytes));
  parser.body_limit(boost::none);
  awaits_continue_ = false;
  framing_ = {};
  parsed_ = 0;
  body_offset_ = 0;
}

Result<RequestReader::Progress> RequestReader::parse() {
  const RequestParser& parser = *parsing_->parser;
  if (!parser.is_header_done()) return parse_head();
  if (parser.chunked()) return parse_chunks();

  const std::size_t length = parser.content_length().value_or(0);
  if (length > options_.body_bytes) return fail(explain(ParseError::body_limit, options_));
  if (end_ - start_ < body_offset_ + length) return Progress::needs_bytes;
  parsed_ = body_offset_ + length;
  return complete(length);
}

Result<RequestReader::Progress> RequestReader::parse_head() {
  RequestParser& parser = *parsing_->parser;
  const char* bytes = buffer_.data();
  // Some clients send a line break after each body.
  while (!parser.got_some() && !empty() && (bytes[start_] == '\r' || bytes[start_] == '\n')) ++start_;

  boost::beast::error_code failure;
  parsed_ += parser.put({bytes + start_ + parsed_, end_ - start_ - parsed_}, failure);
  const bool unfinished = failure == ParseError::need_more;
  if (failure && !unfinished) return fail(explain(failure, options_));
  // Beast's own limit counts afresh from each put().
  if ((unfinished ? end_ - start_ : parsed_) > options_.head_bytes) return fail(head_too_large(options_));
  return unfinished ? Progress::needs_bytes : accept_head();
}

Result<RequestReader::Progress> RequestReader::accept_head() {
  RequestParser& parser = *parsing_->parser;
  parser.body_limit(options_.body_bytes);
  body_offset_ = parsed_;
  long_head_ = parsed_ > Buffer::own_bytes;
  request_ = parsing_->head.as_request();
  framing_ = {.keep_alive = parser.keep_alive(),
              .http_1_0 = parser.is_http_1_0(),
              .head_only = request_.method == "HEAD"};
  if (framing_.head_only) request_.method = "GET";

  if (has_unknown_transfer_coding(request_)) {
    return fail(ErrorCode::invalid_request, "Transfer-Encoding can only be chunked");
  }
  awaits_continue_ = !parser.is_done() && !framing_.http_1_0 && start_ + parsed_ == end_ &&
                     equal_ignoring_case(request_.header("Expect").value_or(""), "100-continue");
  return Progress::head;
}

Result<RequestReader::Progress> RequestReader::parse_chunks() {
  RequestParser& parser = *parsing_->parser;
  char* request = buffer_.data() + start_;
  const std::size_t size = end_ - start_;
  parser.join_at(request + body_offset_);

  boost::beast::error_code failure;
  while (!failure && !parser.is_done() && parsed_ < size) {
    parsed_ += parser.put({request + parsed_, size - parsed_}, failure);
  }
  if (failure && failure != ParseError::need_more) return fail(explain(failure, options_));
  if (parser.is_done()) return complete(parser.joined_bytes());

  const std::size_t unparsed = size - parsed_;
  if (unparsed > chunk_framing_bytes) {
    return fail(ErrorCode::too_large, "a chunk's size line or the trailers are over {} bytes",
                chunk_framing_bytes);
  }
  // The size lines that were read take no room, however many there are.
  const std::size_t joined_end = body_offset_ + parser.joined_bytes();
  std::memmove(request + joined_end, request + parsed_, unparsed);
  parsed_ = joined_end;
  end_ = start_ + joined_end + unparsed;
  return Progress::needs_bytes;
}

void RequestReader::stream() {
  RequestParser& parser = *parsing_->parser;
  parser.body_limit(boost::none);
  unstreamed_bytes_ = parser.content_length().value_or(0);
  body_offset_ = 0;
  // A smaller buffer only takes more reads.
  if (buffer_.capacity() < piece_bytes) std::ignore = buffer_.try_grow(piece_bytes, end_);
}

Result<std::optional<std::string_view>> RequestReader::piece() {
  RequestParser& parser = *parsing_->parser;
  start_ += std::exchange(parsed_, 0);
  std::size_t bytes = 0;
  if (parser.chunked()) {
    parser.forget_joined();
    if (const auto progress = parse_chunks(); !progress) return fail(progress.error());
    bytes = parser.joined_bytes();
  } else {
    bytes = parsed_ = std::min<std::uint64_t>(unstreamed_bytes_, end_ - start_);
    unstreamed_bytes_ -= bytes;
  }
  if (bytes == 0 && !streamed_all()) return std::nullopt;
  return std::string_view{buffer_.data() + start_, bytes};
}

bool RequestReader::streamed_all() const {
  const RequestParser& parser = *parsing_->parser;
  return parser.chunked() ? parser.is_done() : unstreamed_bytes_ == 0;
}

RequestReader::Progress RequestReader::complete(std::size_t body_bytes) {
  request_.body = {buffer_.data() + start_ + body_offset_, body_bytes};
  return Progress::complete;
}

Result<std::span<char>> RequestReader::space() {
  move_to_front();
  if (end_ == buffer_.capacity() && !buffer_.try_grow(next_capacity(), end_)) {
    return fail(ErrorCode::overloaded,
                "the server holds too many bytes of other requests; try again shortly");
  }
  return std::span{buffer_.data() + end_, buffer_.capacity() - end_};
}

std::size_t RequestReader::next_capacity() const {
  const RequestParser& parser = *parsing_->parser;
  const std::size_t doubled = 2 * buffer_.capacity();
  if (doubled <= Buffer::large_bytes || !parser.is_header_done()) return doubled;
  const std::size_t longest_body =
      parser.content_length().value_or(options_.body_bytes + chunk_framing_bytes + 1);
  const std::size_t needed = body_offset_ + longest_body;
  // Stopping just short of the end would cost one more copy of it all.
  return needed < doubled + doubled / 4 ? needed : doubled;
}

void RequestReader::move_to_front() {
  if (start_ == 0) return;
  std::memmove(buffer_.data(), buffer_.data() + start_, end_ - start_);
  end_ -= std::exchange(start_, 0);
}

void RequestReader::next() {
  start_ += parsed_;
  if (long_head_) parsing_ = std::make_unique<Parsing>();
  begin_request();

  const bool worth_keeping = buffer_.capacity() <= Buffer::large_bytes && !budget_.tight();
  if (!worth_keeping && end_ - start_ <= Buffer::own_bytes) {
    move_to_front();
    buffer_.shrink(end_);
  }
}

void RequestReader::clear() {
  start_ = 0;
  end_ = 0;
  buffer_.shrink(0);
  parsing_ = std::make_unique<Parsing>();
  begin_request();
}

}  // namespace bloomery::http
