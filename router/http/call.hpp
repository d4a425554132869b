#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/net/http/errors.hpp"
#include "common/net/http/message.hpp"
#include "common/net/http/target.hpp"
#include "router/access/audit.hpp"
#include "router/service/router.hpp"

namespace bloomery::api {

// What a URL says, decoded and checked against its route.
struct Arguments {
  std::string name;      // what stands in place of the route's {name} or {prefix}
  std::uint64_t id = 0;  // and of its {id}
  std::vector<http::Parameter> parameters;

  [[nodiscard]] std::optional<std::string_view> parameter(std::string_view wanted) const {
    for (const http::Parameter& one : parameters) {
      if (one.name == wanted) return one.value;
    }
    return std::nullopt;
  }
  [[nodiscard]] Result<bool> flag(std::string_view wanted, bool by_default) const {
    const std::optional<std::string_view> word = parameter(wanted);
    if (!word) return by_default;
    if (http::equal_ignoring_case(*word, "true")) return true;
    if (http::equal_ignoring_case(*word, "false")) return false;
    return fail(ErrorCode::invalid_request, "{} is {}; use true or false", wanted, http::excerpt(*word));
  }
};

// One request on its way to a handler. The Call ends when the handler returns; `request` when it is answered.
struct Call {
  Router& router;
  const http::Request& request;
  RequestContext context;
  Arguments arguments;
  http::Reply reply;
  FilterTarget target;               // the name, with the request's conditions
  std::shared_ptr<AuditLine> audit;  // which is written with the reply; null if there is none

  // Of an upload: gives what its token allows by now, or the refusal that the request would get now.
  std::function<void(const Done<Access>&)> confirm;

  // For a name that the body gives, which must be the token's too.
  [[nodiscard]] Result<void> allow_name(std::string_view field, std::string_view name) const {
    note(field, name);
    return context.access.allow_name(name);
  }
  void note(std::string_view field, std::string_view value) const {
    if (audit) audit->add(field, value);
  }

  // Sets the context's, if the client sent an Idempotency-Key. `content` is all else that tells writes apart.
  [[nodiscard]] Result<void> read_retry_id(std::string_view operation, std::string_view content) {
    const auto key = request.header("Idempotency-Key");
    if (!key) return {};
    if (key->empty()) {
      return fail(ErrorCode::invalid_request,
                  "Idempotency-Key is empty; give a unique text, or leave the header out");
    }
    context.retry_id =
        idempotency_id(std::array<std::string_view, 4>{*key, operation, arguments.name, content});
    return {};
  }

  // Takes over `reply`: a callback that answers with the error, or with what `render` makes of the value.
  template <class T, class Render>
  [[nodiscard]] Done<T> answer_with(Render render) {
    return [reply = std::move(reply), render = std::move(render)](Result<T> result) {
      auto response = std::move(result).map(render);
      reply(response ? std::move(*response) : http::error_response(response.error()));
    };
  }
};

// A handler either returns an error, leaving `reply` alone, or sees to it that `reply` is called.
using Started = Result<void>;

}  // namespace bloomery::api
