#pragma once

#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

#include "router/service/shard_calls.hpp"

namespace bloomery {

struct FilterPage {
  std::vector<Descriptor> filters;
  bool more = false;
};

struct NamePage {
  std::vector<std::string> names;
  std::uint64_t next = 0;
};

// Questions that go to the catalog of every shard. Each fails if any shard that it asks does, and
// knows only of the names that the token sees.
class ListRequests {
 public:
  explicit ListRequests(ShardCalls& shards) : shards_(shards) {}

  void list(request::List page, const RequestContext& context, const Done<FilterPage>& done);

  // Of the filters that list() would show.
  void count(const RequestContext& context, const Done<std::uint64_t>& done);

  // About `limit` names, which is at least 1. The cursor 0 begins and ends; any router takes any cursor, and
  // all are below 2^53. A filter that exists throughout is given once.
  void scan(std::uint64_t cursor, std::uint32_t limit, const RequestContext& context,
            const Done<NamePage>& done);

 private:
  // Goes on with a page that has what was `found` under earlier prefixes.
  void list_under(std::vector<std::string> prefixes, request::List page, FilterPage found,
                  const RequestContext& context, const Done<FilterPage>& done);
  void count_listed(const std::string& after, std::uint64_t counted, const Access& access,
                    const Done<std::uint64_t>& done);
  void list_with_quota(const request::List& page, std::uint32_t quota, const RequestContext& context,
                       const Done<FilterPage>& done);
  void scan_on(request::Scan scan, std::vector<std::string> names, const RequestContext& context,
               const Done<NamePage>& done);
  [[nodiscard]] auto all_shards() const { return std::views::iota(0U, shards_.view().shards); }

  ShardCalls& shards_;
};

}  // namespace bloomery
