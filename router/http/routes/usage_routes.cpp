#include <algorithm>

#include "router/http/json/json_response.hpp"
#include "router/http/routes/handlers.hpp"

namespace bloomery::api {
namespace {

Json usage_json(const Usage& usage) {
  return {{"filters", usage.filters},       {"count", usage.count},           {"bytes", usage.bytes},
          {"disk_bytes", usage.disk_bytes}, {"checks", usage.checked.checks}, {"hits", usage.checked.hits}};
}

http::Response render_ranking(const Ranking& ranking) {
  Json filters = Json::array();
  for (const Description& filter : ranking.top) filters.push_back(description_json(filter));
  return json_response(
      {{"filters", std::move(filters)}, {"next", nullptr}, {"usage", usage_json(ranking.all)}});
}

}  // namespace

Started show_usage(Call& call) {
  const std::string prefix{call.arguments.parameter("prefix").value_or("")};
  call.router.usage().total(prefix, call.context, call.answer_with<Usage>([](const Usage& usage) {
    return json_response(usage_json(usage));
  }));
  return {};
}

Started rank_filters(Call& call, std::string_view sort, std::size_t limit) {
  const auto* const name = std::ranges::find_if(
      filter_order_names, [sort](std::string_view one) { return http::equal_ignoring_case(sort, one); });
  if (name == filter_order_names.end()) {
    return fail(ErrorCode::invalid_request, "sort is {}; use bytes, count, fill, checks or idle",
                http::excerpt(sort));
  }
  if (!call.arguments.parameter("after").value_or("").empty()) {
    return fail(ErrorCode::invalid_request,
                "a sorted list has only one page; leave after out, and raise limit or narrow the prefix");
  }
  const std::string prefix{call.arguments.parameter("prefix").value_or("")};
  call.router.usage().rank(prefix, static_cast<FilterOrder>(name - filter_order_names.begin()), limit,
                           call.context, call.answer_with<Ranking>(render_ranking));
  return {};
}

}  // namespace bloomery::api
