#include "router/http/json/token_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "common/base/limits.hpp"
#include "common/net/http/errors.hpp"
#include "router/http/json/settings.hpp"
#include "router/service/catalog/names.hpp"

namespace bloomery::api {
namespace {

bool is_list_of_texts(const Json& value) {
  return value.is_array() && std::all_of(value.begin(), value.end(), std::mem_fn(&Json::is_string));
}

Result<void> take_rights(const Json& value, TokenSettings& settings) {
  settings.can = Rights::none;
  if (!is_list_of_texts(value)) return {};
  for (const Json& item : value) {
    const auto& word = item.get_ref<const std::string&>();
    const auto* const name = std::ranges::find_if(
        right_names, [&word](std::string_view one) { return http::equal_ignoring_case(word, one); });
    if (name == right_names.end()) {
      return fail(ErrorCode::invalid_request, "can has {}; the rights are {}", http::excerpt(word),
                  fmt::join(right_names, ", "));
    }
    settings.can = settings.can | right_at(static_cast<std::size_t>(name - right_names.begin()));
  }
  return {};
}

Result<void> take_prefixes(const Json& value, TokenSettings& settings) {
  settings.prefixes.clear();
  if (value.is_null()) return {};
  // A program whose list came out empty must not get a token for everything.
  if (!is_list_of_texts(value) || value.empty()) {
    return fail(ErrorCode::invalid_request,
                R"(prefixes must be a list such as ["shop/"]; for every name, leave it out or give null)");
  }
  std::size_t bytes = 0;
  for (const Json& item : value) {
    const std::string& prefix = settings.prefixes.emplace_back(item.get<std::string>());
    if (auto valid = check_prefix(prefix); !valid) return valid;
    bytes += prefix.size();
  }
  if (value.size() <= limits::token_prefixes && bytes <= limits::token_prefix_bytes) return {};
  return fail(ErrorCode::too_large, "a token may have {} prefixes, of {} bytes together",
              limits::token_prefixes, limits::token_prefix_bytes);
}

Result<void> take_max_bytes(const Json& value, TokenSettings& settings) {
  settings.max_bytes.reset();
  if (value.is_null()) return {};
  const std::string text = value.is_structured() ? value.type_name() : value.dump();
  return parse_whole_number("max_bytes", text, 0, limits::quota_bytes).map([&](std::uint64_t bytes) {
    settings.max_bytes = bytes;
  });
}

Result<void> take_token_field(const std::string& field, const Json& value, TokenSettings& settings) {
  if (field == "can") return take_rights(value, settings);
  if (field == "prefixes") return take_prefixes(value, settings);
  if (field == "max_bytes") return take_max_bytes(value, settings);
  return fail(ErrorCode::invalid_request, "unknown field {}; a token takes can, prefixes and max_bytes",
              http::excerpt(field));
}

}  // namespace

Result<TokenSettings> parse_token_settings(std::string_view body, TokenSettings before) {
  const Result<Json> object = parse_object(body, R"({"can":["check","write"],"prefixes":["shop/"]})");
  if (!object) return fail(object.error());
  for (const auto& [field, value] : object->items()) {
    if (const Result<void> taken = take_token_field(field, value, before); !taken) return fail(taken.error());
  }
  if (before.can == Rights::none) {
    return fail(ErrorCode::invalid_request, R"(can must be a list such as ["check"], with some of {})",
                fmt::join(right_names, ", "));
  }
  if ((before.can & Rights::admin) != Rights::none && (!before.prefixes.empty() || before.max_bytes)) {
    return fail(ErrorCode::invalid_request,
                "an admin can make any token, so prefixes and max_bytes would limit nothing; leave them out, "
                "or give check, write and export in place of admin");
  }
  return before;
}

Json token_settings_json(const TokenSettings& settings) {
  return {{"can", names_of(settings.can)},
          {"prefixes", settings.prefixes.empty() ? Json(nullptr) : Json(settings.prefixes)},
          {"max_bytes", settings.max_bytes ? Json(*settings.max_bytes) : Json(nullptr)}};
}

}  // namespace bloomery::api
