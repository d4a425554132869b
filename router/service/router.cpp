#include "router/service/router.hpp"

#include <utility>

namespace bloomery {
namespace {

// After this a router is ready even so: it can serve the shards that it does reach.
constexpr Duration startup_timeout = 10s;

}  // namespace

Router::Router(const Clock& clock, ShardClient& client, Options options, std::uint64_t seed, Defer defer)
    : random_(seed),
      shards_(clock, client, options.request_timeout),
      descriptors_(shards_, options.cached_filters),
      keys_(client, shards_, descriptors_, template_meters_, options.keys_in_flight, std::move(defer)),
      catalog_(shards_, descriptors_, random_),
      rebuilds_(shards_, descriptors_, catalog_, keys_, random_),
      lists_(shards_),
      template_meters_(shards_, templates_, usage_, std::move(options.template_gauges)),
      quotas_(shards_, catalog_, usage_, std::move(options.quota_ledgers)),
      exports_({shards_, descriptors_, options.piece_pages}, catalog_, random_),
      imports_({shards_, descriptors_, options.piece_pages}, catalog_),
      dumps_({shards_, descriptors_, options.piece_pages}, exports_, std::move(options.unfinished_dumps),
             random_),
      loads_({shards_, descriptors_, options.piece_pages}),
      merges_({shards_, descriptors_, options.piece_pages}, catalog_),
      cluster_(clock, client, options.request_timeout) {}

void Router::on_view(SharedView view) {
  cluster_.on_view(view);
  if (view->id != shards_.view().id) descriptors_.clear();
  shards_.on_view(std::move(view));
  if (!ready_by_ && shards_.view().founded()) ping_shards();
}

void Router::on_tick() {
  shards_.on_tick();
  keys_.on_tick();
  imports_.on_tick();
  dumps_.on_tick();
  template_meters_.on_tick();
  quotas_.on_tick();
  cluster_.on_tick();
}

void Router::begin_shutdown() {
  shutting_down_ = true;
  cluster_.begin_shutdown();
}

void Router::ping_shards() {
  ready_by_ = shards_.clock().now() + startup_timeout;
  unreached_shards_ = view().shards;
  for (ShardId shard = 0; shard < view().shards; ++shard) {
    shards_.to_shard(shard, request::Ping{}, {.deadline = *ready_by_}, [this](const auto& reached) {
      if (reached) --unreached_shards_;
    });
  }
}

bool Router::ready() const {
  return !shutting_down_ && ready_by_ && (unreached_shards_ == 0 || shards_.clock().now() >= *ready_by_);
}

}  // namespace bloomery
