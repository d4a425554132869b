#pragma once

#include <nlohmann/json.hpp>

#include "common/net/http/message.hpp"

namespace bloomery::api {

using Json = nlohmann::ordered_json;

[[nodiscard]] inline http::Response json_response(const Json& json) {
  return {.body = json.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

[[nodiscard]] inline std::string id_text(std::uint64_t id) { return fmt::format("{:016x}", id); }

[[nodiscard]] inline http::Response no_content() { return {.status = 204}; }

}  // namespace bloomery::api
