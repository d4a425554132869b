#include "router/http/json/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>

#include "common/base/limits.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/net/http/errors.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/json/timestamps.hpp"
#include "router/http/keys/parsed_keys.hpp"
#include "router/service/catalog/names.hpp"

namespace bloomery::api {
namespace {

// Also bounds the depth, which costs nlohmann/json memory but no stack as long as nothing is printed.
constexpr std::size_t settings_bytes = 8 * limits::kib;
constexpr std::string_view settings_example = R"({"capacity":1000000,"error_rate":0.01})";

std::string shown(const Json& value) {
  if (value.is_string()) return "the text " + http::excerpt(value.get_ref<const std::string&>());
  return value.is_structured() ? fmt::format("an {}", value.type_name()) : value.dump();
}

// A value, or the words for what would have been one.
template <class T>
using Taken = tl::expected<T, std::string>;

// Every limit is below 2^53, so a double holds each number within one exactly.
Taken<std::uint64_t> whole_number(const Json& value, std::uint64_t least, std::uint64_t most) {
  const double number = value.is_number() ? value.get<double>() : -1;
  if (number >= static_cast<double>(least) && number <= static_cast<double>(most) &&
      number == std::floor(number)) {
    return static_cast<std::uint64_t>(number);
  }
  return tl::unexpected{fmt::format("a whole number from {} to {}", least, most)};
}

template <auto Member, std::uint64_t Most>
Taken<void> take_count(const Json& value, Settings& settings) {
  auto& count = settings.goal.*Member;
  return whole_number(value, 1, Most).map([&count](std::uint64_t number) {
    count = static_cast<std::remove_reference_t<decltype(count)>>(number);
  });
}

Taken<void> take_seed(const Json& value, Settings& settings) {
  return whole_number(value, 0, limits::seed).map([&](std::uint64_t seed) { settings.seed = seed; });
}

Taken<void> take_error_rate(const Json& value, Settings& settings) {
  const double rate = value.is_number() ? value.get<double>() : 0;
  if (rate < limits::min_error_rate || rate > limits::max_error_rate) {
    return tl::unexpected<std::string>{"a number from 1e-9 to 0.5"};
  }
  settings.goal.error_rate = rate;
  return {};
}

bool is_word(const Json& value, std::string_view word) {
  return value.is_string() && http::equal_ignoring_case(word, value.get_ref<const std::string&>());
}

Taken<void> take_type(const Json& value, Settings& settings) {
  for (const filter::FilterKind* kind : filter::all_kinds()) {
    if (!is_word(value, kind->name())) continue;
    settings.goal.kind_id = filter::find_kind(kind->type())->id();
    return {};
  }
  return tl::unexpected{filter::type_names()};
}

// Once the type is known.
Taken<void> take_layout(const Json& value, Settings& settings) {
  const filter::Type type = settings.goal.kind().type();
  for (const filter::FilterKind* kind : filter::all_kinds()) {
    if (kind->type() != type || !is_word(value, name_of(kind->layout()))) continue;
    settings.goal.kind_id = kind->id();
    return {};
  }
  std::string wanted = fmt::format("{} for a {} filter", filter::layout_names(type), name_of(type));
  const auto kinds = filter::all_kinds();
  const auto other = std::ranges::find_if(
      kinds, [&value](const auto* kind) { return is_word(value, name_of(kind->layout())); });
  if (other != kinds.end()) wanted += fmt::format(", or set type to {}", (*other)->name());
  return tl::unexpected{wanted};
}

Taken<void> take_grow(const Json& value, Settings& settings) {
  if (!value.is_boolean()) return tl::unexpected<std::string>{"true or false"};
  settings.goal.grow = value.get<bool>();
  return {};
}

Taken<void> take_ttl(const Json& value, Settings& settings) {
  return whole_number(value, 1, limits::span.count()).map([&](std::uint64_t number) {
    settings.ttl = std::chrono::seconds{number};
  });
}

Taken<void> take_idle(const Json& value, Settings& settings) {
  return whole_number(value, 1, limits::span.count()).map([&](std::uint64_t number) {
    settings.idle_seconds = static_cast<std::uint32_t>(number);
  });
}

Taken<void> take_like(const Json& value, Settings& settings) {
  if (!value.is_string() || !checked_name(value.get<std::string>())) {
    return tl::unexpected<std::string>{"the name of a filter"};
  }
  settings.like = value.get<std::string>();
  return {};
}

struct Field {
  std::string_view name;
  Taken<void> (*take)(const Json&, Settings&);
};

constexpr std::array fields{
    Field{"capacity", take_count<&filter::Goal::capacity, limits::capacity>},
    Field{"error_rate", take_error_rate},
    Field{"type", take_type},
    Field{"layout", take_layout},
    Field{"grow", take_grow},
    Field{"expansion", take_count<&filter::Goal::expansion, limits::expansion>},
    Field{"partitions", take_count<&filter::Goal::partitions, limits::partitions>},
    Field{"seed", take_seed},
    Field{"like", take_like},
    Field{"window_seconds", take_count<&filter::Goal::window_seconds, limits::span.count()>},
    Field{"ttl_seconds", take_ttl},
    Field{"idle_seconds", take_idle},
};

Error bad_value(std::string_view name, std::string_view found, std::string_view wanted) {
  return make_error(ErrorCode::invalid_request, "{} is {}; use {}", name, found, wanted);
}

Result<void> take_setting(std::string_view name, const Json& value, std::string_view found,
                          Settings& settings) {
  const auto* field = std::ranges::find(fields, name, &Field::name);
  if (field == fields.end()) {
    std::string known;
    for (const Field& one : fields) known.append(known.empty() ? "" : ", ").append(one.name);
    return fail(ErrorCode::invalid_request, "unknown setting {}; the settings are {}", http::excerpt(name),
                known);
  }
  return field->take(value, settings).map_error([&](const std::string& wanted) {
    return bad_value(name, found, wanted);
  });
}

bool looks_swapped(const Json& object) {
  const auto number = [&](const char* name) {
    const auto value = object.find(name);
    return value != object.end() && value->is_number() ? value->get<double>() : 0;
  };
  return number("capacity") > 0 && number("capacity") < 1 && number("error_rate") >= 1;
}

Result<Settings> settings_from_object(const Json& object) {
  Settings settings;
  settings.goal.kind_id = filter::find_kind(filter::Type::bloom)->id();
  for (const auto& [name, value] : object.items()) {
    if (name == "layout") continue;
    auto taken = take_setting(name, value, shown(value), settings);
    if (taken) continue;
    if (looks_swapped(object)) taken.error().message += " (capacity and error_rate look swapped)";
    return fail(taken.error());
  }
  for (const auto& [name, value] : object.items()) {
    if (!settings.like || name == "like" || name == "ttl_seconds" || name == "idle_seconds") continue;
    return fail(ErrorCode::invalid_request, "like copies every setting but ttl_seconds; leave {} out", name);
  }
  settings.yields_to_template = object.empty();
  settings.any_layout = !object.contains("layout");
  if (!settings.any_layout) {
    const Json& layout = object.at("layout");
    if (const auto taken = take_setting("layout", layout, shown(layout), settings); !taken)
      return fail(taken.error());
  }
  settings.default_grow = !object.contains("grow");
  if (settings.default_grow) settings.goal.grow = settings.goal.kind().can(filter::Capability::grow);
  if (!object.contains("capacity") && !object.contains("expansion") && settings.goal.may_be_open_ended())
    settings.goal.expansion = 0;
  return settings;
}

// `byte` counts from 1, and is one past the end of a body that is cut short.
Error not_json(std::string_view body, std::size_t byte, std::string_view example) {
  constexpr std::size_t context = 16;
  const std::string_view read = body.substr(0, byte);
  return make_error(
      ErrorCode::invalid_request,
      "the settings are not valid JSON in UTF-8 at byte {}, the end of {}; send an object such as {}",
      read.size(), http::excerpt(read.substr(read.size() - std::min(read.size(), context))), example);
}

Result<Json> parse_json(std::string_view body, std::string_view example = settings_example) {
  // nlohmann/json would take a zero byte for the end.
  if (const std::size_t zero = body.find('\0'); zero != body.npos)
    return fail(not_json(body, zero + 1, example));

  std::set<std::string> names;
  std::optional<std::string> latest;
  std::optional<std::string> repeated;
  const auto note_names = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth == 1 && event == Json::parse_event_t::key) {
      latest = parsed.get<std::string>();
      if (!names.insert(*latest).second) repeated = latest;
    }
    return true;
  };
  try {
    Json parsed = Json::parse(body, note_names);
    if (!repeated) return parsed;
    return fail(ErrorCode::invalid_request, "the setting {} is given twice; give it once",
                http::excerpt(*repeated));
  } catch (const Json::parse_error& error) {
    return fail(not_json(body, error.byte, example));
  } catch (const Json::out_of_range& /*number_overflow*/) {
    if (!latest) return Json{};
    // No setting takes null, so this yields the refusal with the setting's range.
    Settings unused;
    return fail(take_setting(*latest, Json{}, "too large a number", unused).error());
  }
}

void inherit_settings(Json& object, const filter::Goal& goal) {
  const auto stays = [&object](const char* name, std::string_view word) {
    return !object.contains(name) || is_word(object.at(name), word);
  };
  const bool same_type = stays("type", goal.kind().name());
  const bool same_size = same_type && stays("layout", name_of(goal.kind().layout())) &&
                         !object.contains("capacity") && !object.contains("error_rate");
  object.emplace("type", goal.kind().name());
  object.emplace("error_rate", goal.error_rate);
  if (!goal.open_ended()) object.emplace("capacity", goal.capacity);
  if (!goal.grow && goal.kind().can(filter::Capability::grow)) object.emplace("grow", false);
  if (same_size) object.emplace("partitions", goal.partitions);
  if (!same_type) return;
  object.emplace("layout", name_of(goal.kind().layout()));
  if (goal.stated_expansion() != filter::Goal{}.expansion) object.emplace("expansion", goal.expansion);
  if (goal.window_seconds > 0) object.emplace("window_seconds", goal.window_seconds);
}

Json value_in_query(std::string_view text) {
  const auto parses_as = [&](auto& number) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc{} && end == text.data() + text.size();
  };
  if (std::int64_t whole = 0; parses_as(whole)) return whole;
  if (double number = 0; parses_as(number) && std::isfinite(number)) return number;
  if (http::equal_ignoring_case(text, "true")) return true;
  if (http::equal_ignoring_case(text, "false")) return false;
  return text;
}

}  // namespace

Result<Json> parse_object(std::string_view body, std::string_view example) {
  if (body.size() > settings_bytes) {
    return fail(ErrorCode::too_large, "the settings have {} bytes; they may have {} at most", body.size(),
                settings_bytes);
  }
  if (without_byte_order_mark(body).find_first_not_of(" \t\r\n") == body.npos) return Json::object();
  Result<Json> object = parse_json(body, example);
  if (object && !object->is_object()) {
    return fail(ErrorCode::invalid_request, "the settings are not a JSON object; send one such as {}",
                example);
  }
  return object;
}

Result<Settings> parse_settings(std::string_view body) {
  return parse_object(body, settings_example).and_then(settings_from_object);
}

Result<Settings> parse_changed_settings(std::string_view body, const filter::Goal* goal) {
  Result<Json> object = parse_object(body, settings_example);
  if (!object) return fail(object.error());
  if (object->contains("ttl_seconds")) {
    return fail(
        ErrorCode::invalid_request,
        "a rebuild keeps the filter's expiry; leave ttl_seconds out, and set the expiry by its own route");
  }
  if (goal != nullptr && !object->contains("like")) inherit_settings(*object, *goal);
  return settings_from_object(*object);
}

Result<SettingsChange> parse_settings_change(std::string_view body) {
  constexpr std::string_view example = R"({"idle_seconds":2592000})";
  constexpr std::array<std::string_view, 4> changeable{"idle_seconds", "window_seconds", "capacity",
                                                       "error_rate"};
  const Result<Json> object = parse_object(body, example);
  if (!object) return fail(object.error());
  if (object->empty())
    return fail(ErrorCode::invalid_request, "no setting is given; send an object such as {}", example);
  Settings given;
  for (const auto& [name, value] : object->items()) {
    if (name == "idle_seconds" && value.is_null()) continue;
    if (std::ranges::count(changeable, name) > 0) {
      if (const auto taken = take_setting(name, value, shown(value), given); !taken)
        return fail(taken.error());
    } else if (name == "ttl_seconds" || name == "expires_at") {
      return fail(ErrorCode::invalid_request, "{} has a route of its own; use PUT /v1/filters/NAME/expiry",
                  name);
    } else if (std::ranges::count(fields, name, &Field::name) > 0) {
      return fail(ErrorCode::invalid_request, "{} cannot be changed in place; rebuild the filter with it",
                  name);
    } else {
      return fail(ErrorCode::invalid_request, "unknown setting {}; those that can change are {}",
                  http::excerpt(name), fmt::join(changeable, ", "));
    }
  }
  SettingsChange change;
  if (object->contains("idle_seconds")) change.idle_seconds = given.idle_seconds;
  if (object->contains("window_seconds")) change.window_seconds = given.goal.window_seconds;
  if (object->contains("capacity")) change.capacity = given.goal.capacity;
  if (object->contains("error_rate")) change.error_rate = given.goal.error_rate;
  return change;
}

Result<Settings> settings_from_json(const Json& object) { return settings_from_object(object); }

Json without_like(Json object, const Descriptor& model) {
  object.erase("like");
  inherit_settings(object, model.goal);
  if (!model.goal.kind().hashing().foreign) object["seed"] = model.seed;
  if (model.idle_seconds > 0) object.emplace("idle_seconds", model.idle_seconds);
  return object;
}

Result<UnixTime> parse_expiry(std::string_view body, UnixTime now) {
  const Result<Json> object = body.size() <= settings_bytes ? parse_json(body) : Json{};
  if (object && object->is_object() && object->size() == 1) {
    if (object->contains("ttl_seconds")) {
      return settings_from_object(*object).map(
          [now](const Settings& settings) -> UnixTime { return now + settings.ttl.value_or(0s); });
    }
    if (const auto at = object->find("expires_at"); at != object->end()) {
      const auto time = parse_timestamp(at->is_string() ? at->get<std::string>() : "");
      if (!time) return fail(bad_value("expires_at", shown(*at), "a time such as 2030-01-31T12:00:00Z"));
      if (*time > now) return *time;
      return fail(ErrorCode::invalid_request,
                  "expires_at is {}, which has passed: this server's clock reads {}; give a later time or "
                  "ttl_seconds, or drop the filter",
                  timestamp_text(*time), timestamp_text(now));
    }
  }
  return fail(ErrorCode::invalid_request,
              R"(the body must be {{"ttl_seconds":SECONDS}} or {{"expires_at":"2030-01-31T12:00:00Z"}})");
}

Result<Settings> settings_from_query(std::span<const http::Parameter> parameters) {
  Json object = Json::object();
  for (const http::Parameter& parameter : parameters)
    object[parameter.name] = value_in_query(parameter.value);
  return settings_from_object(object).map([](Settings settings) {
    filter::Goal& goal = settings.goal;
    if (goal.kind().can(filter::Capability::rotate)) goal.window_seconds = std::max(goal.window_seconds, 1U);
    return settings;
  });
}

Result<std::uint64_t> parse_whole_number(std::string_view name, std::string_view text, std::uint64_t least,
                                         std::uint64_t most) {
  const Json value = value_in_query(text);
  return whole_number(value, least, most).map_error([&](const std::string& wanted) {
    return bad_value(name, shown(value), wanted);
  });
}

}  // namespace bloomery::api
