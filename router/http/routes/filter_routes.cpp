
#include "common/base/limits.hpp"
#include "common/cluster/upgrade.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/hashed_keys.hpp"
#include "router/http/conditions.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/json/timestamps.hpp"
#include "router/http/routes/handlers.hpp"
#include "router/service/catalog/names.hpp"
#include "router/service/catalog/prefix_drop.hpp"

namespace bloomery::api {
namespace {

constexpr unsigned created = 201;

Json time_or_null(std::optional<UnixTime> time) { return time ? Json(timestamp_text(*time)) : Json(nullptr); }

Json summary(const Descriptor& filter) {
  Json json{{"name", filter.name},
            {"id", id_text(filter.id)},
            {"type", filter.goal.kind().name()},
            {"layout", name_of(filter.goal.kind().layout())},
            {"capacity", filter.goal.capacity},
            {"error_rate", filter.goal.error_rate},
            {"grow", filter.goal.grow},
            {"expansion", filter.goal.stated_expansion()},
            {"partitions", filter.goal.partitions},
            {"seed", filter.seed},
            {"hash_bytes", filter::wire_hash_bytes(filter.goal.kind().hashing(), filter.goal.partitions)},
            {"expires_at", time_or_null(filter.expires_at())},
            {"idle_seconds", filter.idle_seconds > 0 ? Json(filter.idle_seconds) : Json(nullptr)},
            {"created_at", time_or_null(filter.created_at)},
            {"lost_keys_at", time_or_null(filter.lost_keys_at)},
            {"rebuild", filter.is_rebuilding() ? Json(id_text(filter.rebuild_id())) : Json(nullptr)},
            {"filling", filter.filling}};
  if (filter.goal.kind().can(filter::Capability::rotate)) json["window_seconds"] = filter.goal.window_seconds;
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

http::Response render_filter(const Description& description, std::optional<std::chrono::seconds> aged) {
  Json json = description_json(description);
  if (aged) json["aged_seconds"] = aged->count();
  http::Response response = json_response(json);
  response.headers.emplace_back("ETag", entity_tag(description.descriptor.id));
  return response;
}

http::Response render_partitions(const ClusterView& view, const Description& description) {
  Json rows = Json::array();
  for (const PartitionRow& row : description.partitions) {
    const NodeId leader = view.records.at(row.shard).leader;
    rows.push_back({{"shard", row.shard},
                    {"leader", leader == 0 ? Json{} : Json(view.name_of(leader))},
                    {"bytes", row.bytes},
                    {"count", row.count}});
  }
  http::Response response = json_response({{"partitions", std::move(rows)}});
  response.headers.emplace_back("ETag", entity_tag(description.descriptor.id));
  return response;
}

Started change_expiry(Call& call, std::optional<UnixTime> at) {
  return call.read_retry_id(at ? "expire" : "persist", call.request.body).map([&] {
    call.router.catalog().set_expiry(call.target, {.at = at}, call.context,
                                     call.answer_with<bool>([](bool /*changed*/) { return no_content(); }));
  });
}

}  // namespace

Json description_json(const Description& description) {
  Json json = summary(description.descriptor);
  json["count"] = description.count;
  json["bytes"] = description.bytes;
  json["estimated_error_rate"] = description.estimated_error_rate;
  if (description.descriptor.goal.kind().can(filter::Capability::rotate)) {
    json["earlier_generations"] = description.earlier_generations;
    json["error_rate_bound"] = description.stated_error_rate();
  }
  json["last_add_at"] = time_or_null(description.last_add_at);
  json["adds_since_build"] = description.count > 0 && !description.descriptor.only_loaded;
  json["lineage"] = id_text(description.descriptor.lineage());
  json["fill"] = description.fill();
  json["checks"] = description.checked.checks;
  json["hits"] = description.checked.hits;
  return json;
}

http::Response render_description(const Description& description) { return render_filter(description, {}); }

http::Response render_import(const Description& description, std::chrono::milliseconds aged) {
  http::Response response = render_filter(description, std::chrono::floor<std::chrono::seconds>(aged));
  response.status = created;
  return response;
}

Started create_filter(Call& call) {
  const auto settings = parse_settings(call.request.body);
  if (!settings) return fail(settings.error());
  return call.read_retry_id("create", call.request.body).map([&] {
    call.router.catalog().create(call.target, *settings, call.context,
                                 call.answer_with<Creation>(render_creation));
  });
}

Started describe_filter(Call& call) {
  call.router.catalog().describe(call.target, call.context,
                                 call.answer_with<Description>(render_description));
  return {};
}

Started list_partitions(Call& call) {
  if (const ClusterView& view = call.router.view(); view.founded() && view.version == oldest_version)
    return fail(needs_upgrade(view));
  const auto render = [&router = call.router](const Description& description) {
    return render_partitions(router.view(), description);
  };
  call.router.catalog().describe_partitions(call.target, call.context, call.answer_with<Description>(render));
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
  if (const std::string_view sort = arguments.parameter("sort").value_or(""); !sort.empty())
    return rank_filters(call, sort, *limit);

  const std::string prefix{arguments.parameter("prefix").value_or("")};
  const std::string after{arguments.parameter("after").value_or("")};
  call.router.lists().list({prefix, after, static_cast<std::uint32_t>(*limit)}, call.context,
                           call.answer_with<FilterPage>(render_page));
  return {};
}

Started change_filter(Call& call) {
  const Result<SettingsChange> change = parse_settings_change(call.request.body);
  if (!change) return fail(change.error());
  const std::string content =
      fmt::format("{}\n{}", call.request.body, call.request.header("If-Match").value_or("*"));
  return call.read_retry_id("change", content).map([&] {
    call.router.catalog().change_settings(call.target, *change, call.context,
                                          call.answer_with<Description>(render_description));
  });
}

Started drop_filter(Call& call) {
  return call.read_retry_id("drop", call.request.header("If-Match").value_or("*")).map([&] {
    call.router.catalog().drop(call.target, call.context, call.answer_with<void>(no_content));
  });
}

Started drop_filters(Call& call) {
  const std::string prefix{call.arguments.parameter("prefix").value_or("")};
  return check_prefix(prefix).and_then([&] { return call.read_retry_id("drop prefix", prefix); }).map([&] {
    drop_by_prefix(call.router.shards(), prefix, call.context,
                   call.answer_with<std::uint64_t>(
                       [](std::uint64_t dropped) { return json_response({{"dropped", dropped}}); }));
  });
}

Started put_expiry(Call& call) {
  const Result<UnixTime> at = parse_expiry(call.request.body, boot_clock().unix_time());
  if (!at) return fail(at.error());
  call.note("at", timestamp_text(*at));
  return change_expiry(call, *at);
}

Started delete_expiry(Call& call) { return change_expiry(call, std::nullopt); }

Started show_plan(Call& call) {
  const auto asked = settings_from_query(call.arguments.parameters);
  if (!asked) return fail(asked.error());
  const Settings settings = asked->for_version(call.router.view().version);
  const auto plan = plan_filter(settings);
  if (!plan) return fail(plan.error());
  call.reply(json_response({{"layout", name_of(settings.goal.kind().layout())},
                            {"bytes", plan->bytes},
                            {"bits_per_key", plan->bits_per_key},
                            {"hashes", plan->hashes},
                            {"partitions", plan->partitions}}));
  return {};
}

}  // namespace bloomery::api
