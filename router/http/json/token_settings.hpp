#pragma once

#include <string_view>

#include "router/http/json/json_response.hpp"
#include "router/service/tokens/tokens.hpp"

namespace bloomery::api {

// What the body leaves out stays as in `before`. A refusal names the field and what it may be.
[[nodiscard]] Result<TokenSettings> parse_token_settings(std::string_view body, TokenSettings before = {});

[[nodiscard]] Json token_settings_json(const TokenSettings& settings);

}  // namespace bloomery::api
