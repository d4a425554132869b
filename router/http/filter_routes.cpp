#include <charconv>
#include <utility>

#include "common/base/limits.hpp"
#include "router/http/handlers.hpp"
#include "router/http/json_response.hpp"
#include "router/http/settings.hpp"
#include "router/http/timestamps.hpp"

namespace bloomery::api {
namespace {

constexpr unsigned created = 201;
constexpr std::size_t id_digits = 16;

std::string id_text(FilterId id) { return fmt::format("{:016x}", id); }

Json summary(const Descriptor& filter) {
  Json json{{"name", filter.name},
            {"id", id_text(filter.id)},
            {"type", filter::name_of(filter.goal.type)},
            {"capacity", filter.goal.capacity},
            {"error_rate", filter.goal.error_rate},
            {"grow", filter.goal.grow},
            {"expansion", filter.goal.expansion},
            {"partitions", filter.goal.partitions},
            {"seed", filter.seed},
            {"expires_at", filter.expiry ? Json(timestamp_text(filter.expiry->at)) : Json(nullptr)}};
  if (filter.goal.type == filter::Type::rolling) json["window_seconds"] = filter.goal.window_seconds;
  return json;
}

http::Response render_creation(const Creation& creation) {
  http::Response response = render_description(creation.description);
  if (creation.created) response.status = created;
  return response;
}

http::Response render_page(const FilterPage& page) {
  Json json{{"filters", Json::array()}, {"next", nullptr}};
  for (const Descriptor& filter : page.filters) json["filters"].push_back(summary(filter));
  if (page.more && !page.filters.empty()) json["next"] = page.filters.back().name;
  return json_response(json);
}

// With or without its quotes. Any other tag, a weak one too, is that of no filter.
std::optional<FilterId> id_in_tag(std::string_view tag) {
  if (tag.size() == id_digits + 2 && tag.starts_with('"') && tag.ends_with('"'))
    tag = tag.substr(1, id_digits);
  FilterId id = 0;
  const char* end = tag.data() + tag.size();
  if (tag.size() != id_digits || std::from_chars(tag.data(), end, id, 16).ptr != end) return std::nullopt;
  return id;
}

Started change_expiry(Call& call, std::optional<UnixTime> at) {
  const auto id = call.idempotency(at ? "expire" : "persist", call.request.body);
  if (!id) return fail(id.error());
  call.service.set_expiry(call.arguments.name, {.at = at}, *id,
                          call.answer_with<bool>([](bool /*changed*/) { return no_content(); }));
  return {};
}

}  // namespace

http::Response render_description(const Description& description) {
  Json json = summary(description.descriptor);
  json["count"] = description.count;
  json["bytes"] = description.bytes;
  json["estimated_error_rate"] = description.estimated_error_rate;
  http::Response response = json_response(json);
  response.headers.emplace_back("ETag", fmt::format("\"{}\"", id_text(description.descriptor.id)));
  return response;
}

std::optional<std::vector<FilterId>> ids_to_match(const http::Request& request) {
  std::optional<std::vector<FilterId>> ids;
  for (auto [name, tags] : request.headers) {
    if (!http::equal_ignoring_case(name, "If-Match") || tags == "*") continue;
    if (!ids) ids.emplace();
    while (!tags.empty()) {
      if (const auto id = id_in_tag(http::trimmed(http::take_until(',', tags)))) ids->push_back(*id);
    }
  }
  return ids;
}

Started create_filter(Call& call) {
  const auto settings = parse_settings(call.request.body);
  if (!settings) return fail(settings.error());
  const auto id = call.idempotency("create", call.request.body);
  if (!id) return fail(id.error());
  call.service.create(call.arguments.name, *settings, *id, call.answer_with<Creation>(render_creation));
  return {};
}

Started describe_filter(Call& call) {
  call.service.describe(call.arguments.name, call.answer_with<Description>(render_description));
  return {};
}

Started list_filters(Call& call) {
  const Arguments& arguments = call.arguments;
  Result<std::uint64_t> limit = limits::default_page_filters;
  // A form or a template sends `limit=` for a value that it does not have.
  if (const std::string_view text = arguments.parameter("limit").value_or(""); !text.empty()) {
    limit = parse_whole_number("limit", text, 1, limits::page_filters);
  }
  if (!limit) return fail(limit.error());

  const std::string prefix{arguments.parameter("prefix").value_or("")};
  const std::string after{arguments.parameter("after").value_or("")};
  call.service.list(prefix, after, static_cast<std::uint32_t>(*limit),
                    call.answer_with<FilterPage>(render_page));
  return {};
}

Started drop_filter(Call& call) {
  const auto id = call.idempotency("drop", call.request.header("If-Match").value_or("*"));
  if (!id) return fail(id.error());
  auto only_ids = ids_to_match(call.request);
  call.service.drop(call.arguments.name, std::move(only_ids), *id, call.answer_with<void>(no_content));
  return {};
}

Started put_expiry(Call& call) {
  const Result<UnixTime> at = parse_expiry(call.request.body, boot_clock().unix_time());
  if (!at) return fail(at.error());
  return change_expiry(call, *at);
}

Started delete_expiry(Call& call) { return change_expiry(call, std::nullopt); }

Started show_plan(Call& call) {
  const auto plan = settings_from_query(call.arguments.parameters).and_then(plan_filter);
  if (!plan) return fail(plan.error());
  call.reply(json_response({{"bytes", plan->bytes},
                            {"bits_per_key", plan->bits_per_key},
                            {"hashes", plan->hashes},
                            {"partitions", plan->partitions}}));
  return {};
}

}  // namespace bloomery::api
