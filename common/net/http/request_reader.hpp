#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "common/base/error.hpp"
#include "common/net/http/buffer.hpp"
#include "common/net/http/message.hpp"
#include "common/net/http/options.hpp"

namespace bloomery::http {

// What a request says about the form of its reply.
struct Framing {
  bool keep_alive = false;
  bool http_1_0 = false;
  bool head_only = false;
};

// Turns the bytes of one connection into requests. It knows no socket. Its memory grows with the bytes that
// have arrived, never with those that a header declares. After an error it can only be cleared.
class RequestReader {
 public:
  enum class Progress : std::uint8_t {
    needs_bytes,
    head,  // said once for each request; go on with parse(), or with stream()
    complete,
  };

  RequestReader(const Options& options, Budget& budget);
  RequestReader(const RequestReader&) = delete;
  RequestReader& operator=(const RequestReader&) = delete;
  ~RequestReader();

  [[nodiscard]] Result<Progress> parse();

  // Where the next bytes go, after `needs_bytes` or when empty. Never an empty span.
  [[nodiscard]] Result<std::span<char>> space();
  void received(std::size_t bytes) { end_ += bytes; }

  // True once, if the client holds its body back until it is sent "100 Continue".
  [[nodiscard]] bool take_expects_continue() { return std::exchange(awaits_continue_, false); }

  // After `head`: the body, of any length, is taken with piece(). That gives nothing when it needs bytes, and
  // an empty piece at the end. A piece lasts until the next call of any kind.
  void stream();
  [[nodiscard]] Result<std::optional<std::string_view>> piece();
  [[nodiscard]] bool streamed_all() const;

  // From `head`, and with its body from `complete`, until next().
  [[nodiscard]] Request& request() { return request_; }
  [[nodiscard]] const Framing& framing() const { return framing_; }
  void next();

  [[nodiscard]] bool empty() const { return start_ == end_; }
  [[nodiscard]] bool has_grown() const { return buffer_.capacity() > Buffer::own_bytes; }

  // Forgets all bytes, and gives back the memory that they took.
  void clear();

 private:
  struct Parsing;

  void begin_request();
  [[nodiscard]] Result<Progress> parse_head();
  [[nodiscard]] Result<Progress> accept_head();
  [[nodiscard]] Result<Progress> parse_chunks();
  [[nodiscard]] Progress complete(std::size_t body_bytes);
  [[nodiscard]] std::size_t next_capacity() const;
  void move_to_front();

  const Options& options_;
  Budget& budget_;
  Buffer buffer_;
  std::unique_ptr<Parsing> parsing_;
  Request request_;
  Framing framing_;
  bool awaits_continue_ = false;
  bool long_head_ = false;
  std::uint64_t unstreamed_bytes_ = 0;  // of a body with a length

  // The request begins at `start_`, and the bytes received stop at `end_`.
  std::size_t start_ = 0;
  std::size_t end_ = 0;

  // Counted from `start_`.
  std::size_t parsed_ = 0;
  std::size_t body_offset_ = 0;
};

}  // namespace bloomery::http
