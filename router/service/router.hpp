#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <utility>

#include "common/base/limits.hpp"
#include "router/cluster/cluster_requests.hpp"
#include "router/service/catalog/list_requests.hpp"
#include "router/service/catalog/templates.hpp"
#include "router/service/keys/key_requests.hpp"
#include "router/service/rebuilds/rebuild_requests.hpp"
#include "router/service/tokens/tokens.hpp"
#include "router/service/transfer/dumps.hpp"
#include "router/service/transfer/exports.hpp"
#include "router/service/transfer/imports.hpp"
#include "router/service/transfer/loads.hpp"
#include "router/service/transfer/merges.hpp"
#include "router/service/usage/template_meters.hpp"

namespace bloomery {

// Owns the parts that serve the fronts, one for each family of requests. In all of them, what needs a filter
// gives filter_not_found if there is none, whatever the precondition.
//
// Like its ShardClient it has no socket or thread inside, and is called and calls back on one event loop. Its
// owner ticks both and gives views to both, the client first, and does not use the client once the router is
// gone.
class Router {
 public:
  struct Options {
    Duration request_timeout = 10s;  // for a whole operation, with its lookups and retries
    std::size_t keys_in_flight = 4 * limits::request_keys;
    std::size_t cached_filters = 32768;
    std::uint32_t piece_pages = 16;                     // of a piece that an export or a merge reads
    std::shared_ptr<TemplateGauges> template_gauges;    // the process's; with none, templates have no metrics
    std::shared_ptr<UnfinishedDumps> unfinished_dumps;  // the process's; with none, it has its own
    std::shared_ptr<QuotaLedgers> quota_ledgers;        // likewise
  };

  // `seed` is random, and gives the seeds of new filters, and leases.
  Router(const Clock& clock, ShardClient& client, Options options, std::uint64_t seed, Defer defer);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;

  void on_view(SharedView view);
  void on_tick();  // every 20 ms or so

  // Ends ready(). Requests are still served.
  void begin_shutdown();

  // From when it has reached every shard, or has tried for long enough, until it starts to shut down.
  [[nodiscard]] bool ready() const;
  [[nodiscard]] const ClusterView& view() const { return shards_.view(); }

  // For a request that begins now.
  [[nodiscard]] RequestContext context(Access access, RetryId retry_id = {}) const {
    return shards_.context(std::move(access), retry_id);
  }

  // For a claim that names none. Every router gives a client's repeat the same one.
  [[nodiscard]] LeaseId new_lease(RetryId retry_id) {
    return std::max<LeaseId>(retry_id ? retry_id->low : random_(), 1);
  }

  [[nodiscard]] ShardCalls& shards() { return shards_; }
  [[nodiscard]] KeyRequests& keys() { return keys_; }
  [[nodiscard]] DescriptorCache& descriptors() { return descriptors_; }
  [[nodiscard]] CatalogRequests& catalog() { return catalog_; }
  [[nodiscard]] Templates& templates() { return templates_; }
  [[nodiscard]] RebuildRequests& rebuilds() { return rebuilds_; }
  [[nodiscard]] ListRequests& lists() { return lists_; }
  [[nodiscard]] UsageRequests& usage() { return usage_; }
  [[nodiscard]] TemplateMeters& template_meters() { return template_meters_; }
  [[nodiscard]] Quotas& quotas() { return quotas_; }
  [[nodiscard]] Tokens& tokens() { return tokens_; }
  [[nodiscard]] Exports& exports() { return exports_; }
  [[nodiscard]] Imports& imports() { return imports_; }
  [[nodiscard]] Dumps& dumps() { return dumps_; }
  [[nodiscard]] Loads& loads() { return loads_; }
  [[nodiscard]] Merges& merges() { return merges_; }
  [[nodiscard]] ClusterRequests& cluster() { return cluster_; }

 private:
  void ping_shards();

  std::mt19937_64 random_;
  ShardCalls shards_;
  DescriptorCache descriptors_;
  KeyRequests keys_;
  CatalogRequests catalog_;
  Templates templates_{shards_};
  RebuildRequests rebuilds_;
  ListRequests lists_;
  UsageRequests usage_{shards_, catalog_};
  TemplateMeters template_meters_;
  Quotas quotas_;
  Tokens tokens_{shards_, quotas_};
  Exports exports_;
  Imports imports_;
  Dumps dumps_;
  Loads loads_;
  Merges merges_;
  ClusterRequests cluster_;
  std::optional<Instant> ready_by_;  // set when the first map of the shards arrives
  std::uint32_t unreached_shards_ = 0;
  bool shutting_down_ = false;
};

}  // namespace bloomery
