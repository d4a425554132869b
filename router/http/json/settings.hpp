#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "common/base/time.hpp"
#include "common/net/http/target.hpp"
#include "common/protocol/descriptor.hpp"
#include "common/protocol/ops/change_settings.hpp"
#include "router/http/json/json_response.hpp"
#include "router/service/catalog/settings.hpp"

// Each refusal names the setting and its range.
namespace bloomery::api {

// From a JSON object. An empty body means the defaults.
[[nodiscard]] Result<Settings> parse_settings(std::string_view body);

// For a rebuild: what is left out is as in `goal`, where it makes sense for the type, or else the default.
[[nodiscard]] Result<Settings> parse_changed_settings(std::string_view body, const filter::Goal* goal);

// For a PATCH, which must name a setting.
[[nodiscard]] Result<SettingsChange> parse_settings_change(std::string_view body);

// From what parse_object() gave.
[[nodiscard]] Result<Settings> settings_from_json(const Json& object);

// With the settings and the seed of the filter that `like` names, in its place.
[[nodiscard]] Json without_like(Json object, const Descriptor& model);

// A small JSON object with no field twice. An empty body has no fields.
[[nodiscard]] Result<Json> parse_object(std::string_view body, std::string_view example);

// From `{"ttl_seconds":…}` or `{"expires_at":…}`. The time is after `now`.
[[nodiscard]] Result<UnixTime> parse_expiry(std::string_view body, UnixTime now);

// For a plan, in which a rolling filter needs no window.
[[nodiscard]] Result<Settings> settings_from_query(std::span<const http::Parameter> parameters);

// For a number in a query, spelt as one in the settings may be.
[[nodiscard]] Result<std::uint64_t> parse_whole_number(std::string_view name, std::string_view text,
                                                       std::uint64_t least, std::uint64_t most);

}  // namespace bloomery::api
