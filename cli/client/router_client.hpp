#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/client/server_link.hpp"
#include "cli/flags/client_options.hpp"
#include "common/net/client/url.hpp"

namespace bloomery {

using RouterHeader = std::pair<std::string_view, std::string>;

// With it, a request reaches the filter that has this id, or fails as `precondition_failed`.
inline RouterHeader only_filter(const std::string& id) { return {"If-Match", '"' + id + '"'}; }

// What a command makes of an error's `code`.
[[nodiscard]] ErrorCode code_named(std::string_view code);

struct RouterRequest {
  std::string_view method;
  std::string target;
  std::string_view body;
  std::vector<RouterHeader> headers;
};

// A blocking HTTP client that keeps its connection. A reply that is not 2xx or 304 is an Error with the
// router's code and message; a reply that did not come is `unavailable`.
class RouterClient {
 public:
  using Sink = std::function<Result<void>(std::string_view)>;
  using Source = std::function<Result<std::string_view>()>;  // gives an empty piece at the end

  static constexpr Duration silence_timeout = 2min;  // with a router that is silent

  explicit RouterClient(const ClientOptions& options) : options_(options) {}

  // Gives the reply's body, unless `sink` takes it piece by piece.
  Result<std::string> ask(const RouterRequest& request, const Sink& sink = {},
                          Duration timeout = silence_timeout);

  // The halves of ask(), so that other work can go on between them.
  Result<void> send(const RouterRequest& request);
  Result<std::string> receive(const Sink& sink = {}, Duration timeout = silence_timeout);

  // Whether the latest reply was 304, which has no body.
  [[nodiscard]] bool not_modified() const { return not_modified_; }

  // Gives, once, the body with which a router refused the latest request.
  [[nodiscard]] std::string take_refusal() { return std::exchange(refusal_, {}); }

  // With a body of any length. Stops sending as soon as the router answers.
  Result<std::string> upload(const RouterRequest& request, const Source& source);

 private:
  Result<void> send_head(const RouterRequest& request, std::string_view framing);
  [[nodiscard]] tl::unexpected<Error> hang_up(Error error);

  ClientOptions options_;
  std::unique_ptr<ServerLink> link_;
  std::string refusal_;
  bool not_modified_ = false;
};

}  // namespace bloomery
