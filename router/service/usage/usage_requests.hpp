#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "router/service/catalog/catalog_requests.hpp"

namespace bloomery {

struct Usage {
  std::uint64_t filters = 0;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  std::uint64_t disk_bytes = 0;
  CheckCounts checked;

  void include(const Description& filter);
};

// Each puts the greatest first, and filters that tie in the order of their names.
enum class FilterOrder : std::uint8_t { bytes, count, fill, checks, idle };
inline constexpr std::array<std::string_view, 5> filter_order_names{"bytes", "count", "fill", "checks",
                                                                    "idle"};

struct Ranking {
  std::vector<Description> top;
  Usage all;
};

// Questions about all the filters whose names have a prefix and that the token sees. They read no page, and
// bring nothing into memory. Each takes the filters a few at a time and gives each step the whole timeout,
// and fails if any shard that it needs does. A filter that exists throughout counts once.
class UsageRequests {
 public:
  UsageRequests(ShardCalls& shards, CatalogRequests& catalog) : shards_(shards), catalog_(catalog) {}

  // In no order. The descriptions may lack their estimated error rates, unless they are nearly full.
  using Visit = std::function<void(Description&&)>;
  void walk(const std::string& prefix, const RequestContext& context, const Visit& visit,
            const Done<void>& done);

  void total(const std::string& prefix, const RequestContext& context, const Done<Usage>& done);
  void rank(const std::string& prefix, FilterOrder order, std::size_t limit, const RequestContext& context,
            const Done<Ranking>& done);

 private:
  class Walk;

  // Leaves out those that have been dropped since they were listed.
  void describe_all(std::vector<Descriptor> filters, bool with_rates, const Access& access,
                    Done<std::vector<Description>> done);

  ShardCalls& shards_;
  CatalogRequests& catalog_;
  std::size_t walks_ = 0;
};

}  // namespace bloomery
