#include "cli/client/filter_pages.hpp"

#include <algorithm>

#include "cli/client/outcome.hpp"
#include "common/base/limits.hpp"
#include "common/filter/core/file_version.hpp"
#include "router/http/json/filter_stream.hpp"

namespace bloomery {
namespace {

RouterRequest page_request(std::string_view path, const PageQuery& query) {
  return {"GET", fmt::format("{}?limit={}&prefix={}&after={}", path, query.limit, path_segment(query.prefix),
                             path_segment(query.after))};
}

ListedFilter listed_in(const Json& fields) {
  return {fields.at("id"), {.name = fields.at("name"), .times = manifest::times_in(fields)}};
}

std::optional<std::string> next_in(const Json& fields) {
  const Json& next = fields.at("next");
  return next.is_null() ? std::nullopt : std::optional{next.get<std::string>()};
}

}  // namespace

Result<ListedPage> list_page(RouterClient& client, const PageQuery& query) {
  return client.ask(page_request("/v1/filters", query)).map([](const std::string& body) {
    const Json fields = Json::parse(body);
    ListedPage page{.next = next_in(fields)};
    for (const Json& filter : fields.at("filters")) page.filters.push_back(listed_in(filter));
    return page;
  });
}

Result<ListedPage> export_page(RouterClient& client, const PageQuery& query, const FileTaker& take) {
  using Reader = api::FilterStreamReader;
  const auto garbled = [](std::string_view cause) {
    return fail(ErrorCode::unavailable, "as it arrived, {}", cause);
  };
  Reader reader;
  ListedPage page;
  std::string file;
  bool ended = false;
  const auto sink = [&](std::string_view input) -> Result<void> {
    while (!input.empty()) {
      const Reader::Item item = reader.read(input);
      if (const auto* error = std::get_if<Error>(&item)) return garbled(error->message);
      if (const auto* head = std::get_if<Reader::Head>(&item)) {
        ended = !head->fields.contains("name");
        if (head->bytes > (ended ? 0 : manifest::most_packed_bytes)) return garbled("a file was too long");
        if (ended) page.next = next_in(head->fields);
        if (!ended) page.filters.push_back(listed_in(head->fields));
      } else if (const auto* chunk = std::get_if<Reader::Chunk>(&item)) {
        file += chunk->bytes;
        if (!chunk->last) continue;
        filter::VersionedReader checker{filter::FileFormat::bloomery};
        checker.skim(file);
        if (const auto fault = checker.finish()) return garbled(fault->message);
        if (Result<void> taken = take(page.filters.back().item, file); !taken) return taken;
        file.clear();
      }
    }
    return {};
  };
  if (const auto reply = client.ask(page_request("/v1/export", query), sink); !reply)
    return fail(reply.error());
  if (!ended) return garbled("the list of filters had no end");
  std::ranges::sort(page.filters, {},
                    [](const ListedFilter& one) -> const std::string& { return one.item.name; });
  return page;
}

}  // namespace bloomery
