#include "router/service/catalog/list_requests.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "common/base/limits.hpp"

namespace bloomery {

void ListRequests::list(request::List page, const RequestContext& context, const Done<FilterPage>& done) {
  // Hidden names come before all others.
  page.after = std::max(page.after, std::string{static_cast<char>(hidden_name_start + 1)});
  shards_.when_founded(
      context, done, [=, this] { list_under(context.access.within(page.prefix), page, {}, context, done); });
}

void ListRequests::list_under(std::vector<std::string> prefixes, request::List page, FilterPage found,
                              const RequestContext& context, const Done<FilterPage>& done) {
  if (prefixes.empty() || found.more) return done(std::move(found));
  page.prefix = std::move(prefixes.front());
  prefixes.erase(prefixes.begin());
  const auto on_page = [=, this, found = std::move(found)](Result<FilterPage> next) mutable {
    if (!next) return done(fail(next.error()));
    std::ranges::move(next->filters, std::back_inserter(found.filters));
    found.more = next->more || found.filters.size() > page.limit;
    if (found.filters.size() > page.limit) found.filters.resize(page.limit);
    list_under(prefixes, page, std::move(found), context, done);
  };
  // Names spread evenly, so a shard seldom has more of a page than this. One more than a page shows whether
  // another follows.
  list_with_quota(page, std::min(2 * page.limit / shards_.view().shards + 8, page.limit + 1), context,
                  on_page);
}

// Asks each shard for `quota` filters, and again for a whole page if that may have left some out.
void ListRequests::list_with_quota(const request::List& page, std::uint32_t quota,
                                   const RequestContext& context, const Done<FilterPage>& done) {
  struct Merged {
    FilterPage page;
    std::optional<std::string> whole_through;  // set if some shard may have more names after this one
  };
  const auto fold = [limit = page.limit, quota](Merged& total, response::Filters part) {
    std::vector<Descriptor>& more = part.descriptors;
    if (more.size() >= quota && (!total.whole_through || more.back().name < total.whole_through)) {
      total.whole_through = more.back().name;
    }
    std::vector<Descriptor>& filters = total.page.filters;
    const auto middle =
        filters.insert(filters.end(), std::move_iterator{more.begin()}, std::move_iterator{more.end()});
    std::ranges::inplace_merge(filters, middle, {}, &Descriptor::name);
    if (filters.size() <= limit) return;
    filters.resize(limit);
    total.page.more = true;
  };
  const auto finish = [=, this](Result<Merged> total) {
    if (!total) return done(fail(total.error()));
    auto& [found, whole_through] = *total;
    if (quota > page.limit || !whole_through || (found.more && found.filters.back().name <= whole_through)) {
      return done(std::move(found));
    }
    list_with_quota(page, page.limit + 1, context, done);
  };
  shards_.to_each(all_shards(), request::List{page.prefix, page.after, quota}, context, Merged{}, fold,
                  finish);
}

void ListRequests::count_listed(const std::string& after, std::uint64_t counted, const Access& access,
                                const Done<std::uint64_t>& done) {
  list({"", after, limits::page_filters}, shards_.context(access), [=, this](const Result<FilterPage>& page) {
    if (!page) return done(fail(page.error()));
    const std::uint64_t total = counted + page->filters.size();
    page->more ? count_listed(page->filters.back().name, total, access, done) : done(total);
  });
}

void ListRequests::count(const RequestContext& context, const Done<std::uint64_t>& done) {
  if (!context.access.sees_all()) return count_listed("", 0, context.access, done);
  shards_.when_founded(context, done, [=, this] {
    const auto fold = [](std::uint64_t& total, const response::Names& part) { total += part.filters; };
    const auto without_hidden = [=, this](const Result<std::uint64_t>& all) {
      if (!all) return done(all);
      const auto take_off = [](std::uint64_t& total, const response::Filters& hidden) {
        total -= std::min<std::uint64_t>(total, hidden.descriptors.size());
      };
      shards_.to_each(all_shards(), request::List{{hidden_name_start}, "", limits::page_filters}, context,
                      *all, take_off, done);
    };
    shards_.to_each(all_shards(), request::Scan{}, context, std::uint64_t{0}, fold, without_hidden);
  });
}

void ListRequests::scan(std::uint64_t cursor, std::uint32_t limit, const RequestContext& context,
                        const Done<NamePage>& done) {
  const request::Scan scan{cursor, std::clamp(limit, 1U, limits::page_filters)};
  const auto only_visible = [=, this, access = context.access](Result<NamePage> page) {
    if (!page) return done(page);
    std::vector<std::string>& names = page->names;
    std::erase_if(names, [&](const std::string& name) { return is_hidden(name) || !access.sees(name); });
    if (page->next == 0 || access.sees_all()) return done(std::move(page));
    // A cursor tells of the name that it follows, so that must be one of the token's.
    if (names.empty()) return this->scan(page->next, limit, shards_.context(access), done);
    const std::uint64_t shard = home_shard(names.back(), shards_.view().shards);
    page->next = (shard << scan_rank_bits) + scan_rank(names.back()) + 1;
    done(std::move(page));
  };
  shards_.when_founded(context, done, [=, this] { scan_on(scan, {}, context, only_visible); });
}

// A cursor is a shard and a rank in it. A shard with cold names passes over all of them for each page, so
// each page asks as few shards as it can.
void ListRequests::scan_on(request::Scan scan, std::vector<std::string> names, const RequestContext& context,
                           const Done<NamePage>& done) {
  const std::uint64_t shard = scan.from >> scan_rank_bits;
  if (shard >= shards_.view().shards) return done(NamePage{std::move(names), 0});
  const std::uint64_t shard_start = shard << scan_rank_bits;
  const request::Scan rest{scan.from - shard_start, scan.limit - static_cast<std::uint32_t>(names.size())};
  auto on_names = [=, this, names = std::move(names)](Result<response::Names> part) mutable {
    if (!part) return done(fail(part.error()));
    std::ranges::move(part->names, std::back_inserter(names));
    if (names.size() < scan.limit) {
      return scan_on({(shard + 1) << scan_rank_bits, scan.limit}, std::move(names), context, done);
    }
    const std::uint64_t next = shard_start + scan_rank(names.back()) + 1;
    done(NamePage{std::move(names), next});
  };
  shards_.to_shard(static_cast<ShardId>(shard), rest, context, std::move(on_names));
}

}  // namespace bloomery
