#pragma once

#include <algorithm>
#include <any>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/error.hpp"

namespace bloomery::http {

// This many bytes past the end of a request's body may be read, as vectorised parsers do. They hold anything.
constexpr std::size_t body_padding = 64;

// Of ASCII letters only, as HTTP compares its words.
[[nodiscard]] bool equal_ignoring_case(std::string_view left, std::string_view right);

struct Header {
  std::string_view name;
  std::string_view value;
};

// A body of any length that is taken piece by piece. What is not asked for stays with the client.
class Upload {
 public:
  // Gives the next piece, which lasts until the next read or the reply; an empty one at the end; or an error
  // if the client left or stalled, or the server is stopping. One read at a time, and `done` runs only after
  // it has returned. A reply may be given at any moment, and drops the `done` of a read that waits.
  virtual void read(Done<std::string_view> done) = 0;

 protected:
  ~Upload() = default;
};

// Views of the connection's memory, valid until the request is answered.
struct Request {
  std::string_view method;  // GET for a HEAD, whose reply the server sends without its body
  std::string_view target;
  std::span<const Header> headers;
  std::string_view body;
  Upload* upload = nullptr;  // in place of `body`, if the Admission asked for it
  std::any admitted;         // the Admission's `state`

  // The first header of this name, in any letter case.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const {
    for (const Header& one : headers) {
      if (one.name.size() == name.size() && equal_ignoring_case(one.name, name)) return one.value;
    }
    return std::nullopt;
  }
};

// The names of headers, and the content type, must be literals. No value may hold a line break.
struct Response {
  unsigned status = 200;
  std::string body;
  std::string_view content_type = "application/json";
  std::vector<std::pair<std::string_view, std::string>> headers;

  // If set, the body goes on with what this gives, at once or later. It is asked again when a piece has been
  // sent. An empty piece ends the reply, and an error cuts it so that the client can tell. If the client
  // leaves, it is destroyed without being asked.
  std::function<void(Done<std::string>)> more;

  // A cache that repeated an answer could say "absent" of a key that has been added since.
  std::string_view cache_control = "no-store";
};

class Replier {
 public:
  virtual void answer(Response response) = 0;

 protected:
  ~Replier() = default;
};

// Call it once, on the loop that gave it: at once or later. Dropping it uncalled closes the connection.
// Unlike a std::function, one from a connection is made and copied without an allocation.
class Reply {
 public:
  Reply() = default;
  explicit Reply(std::shared_ptr<Replier> replier) : replier_(std::move(replier)) {}

  template <class Function>
    requires(!std::same_as<Function, Reply> && std::invocable<Function&, Response>)
  Reply(Function function)  // NOLINT(*-explicit-*): it stands in for a function
      : replier_(std::make_shared<Calling<Function>>(std::move(function))) {}

  void operator()(Response response) const { replier_->answer(std::move(response)); }
  explicit operator bool() const { return replier_ != nullptr; }

 private:
  template <class Function>
  struct Calling final : Replier {
    explicit Calling(Function given) : function(std::move(given)) {}
    void answer(Response response) override { function(std::move(response)); }
    Function function;
  };

  std::shared_ptr<Replier> replier_;
};

// A connection's next request is handed over only after the reply to its last.
using Handler = std::function<void(const Request&, Reply)>;

class Meter;

// What becomes of a request of which only the head is known.
struct Admission {
  std::optional<Response> refusal;  // sent without waiting for the body, and without calling the handler
  bool streams = false;             // the handler is called at once, with an Upload
  bool never_shed = false;          // it costs nothing, and so is served also under overload
  bool is_company = true;           // heavy clients are slowed for its sake; not for one that only watches
  Meter* meter = nullptr;           // counts it; must last as long as the handler
  std::uint64_t token = 0;          // equal for equal tokens; with the address, it tells clients apart
  std::any state;                   // for the handler; one of a pointer's size needs no allocation

  // If it is set, the rest is not known yet. The body waits until this has called back, once.
  std::function<void(std::function<void(Admission)>)> later;
};

using Admit = std::function<Admission(const Request&)>;

// Without the spaces and tabs around it.
[[nodiscard]] std::string_view trimmed(std::string_view text);

[[nodiscard]] bool declares_body(const Request& request);

// Whether the request's Content-Type is text/plain, with any parameters.
[[nodiscard]] bool is_plain_text(const Request& request);

// Removes from `text` its first `separator` and what comes before that, and returns the latter. With no
// separator it takes all.
constexpr std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

}  // namespace bloomery::http
