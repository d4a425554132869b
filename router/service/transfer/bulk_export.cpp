#include "router/service/transfer/bulk_export.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "common/cluster/upgrade.hpp"
#include "router/service/transfer/exports.hpp"

namespace bloomery {
namespace {

// A call's cold filters are in memory together, and a round's replies are in the router's.
constexpr std::size_t filters_per_export_call = 64;
constexpr std::uint64_t bytes_per_export_call = 128 * limits::kib;
constexpr std::size_t export_calls_per_round = 16;

}  // namespace

void BulkExport::read(const Done<std::vector<ExportedFilter>>& done) {
  if (!ready_.empty()) return done(std::exchange(ready_, {}));
  if (!unread_.empty()) return read_groups(done);
  if (!more_ || left_ == 0) return done(std::vector<ExportedFilter>{});
  const auto limit = static_cast<std::uint32_t>(std::min<std::uint64_t>(left_, limits::page_filters));
  lists_.list({prefix_, after_, limit}, shards_.context(access_),
              [self = shared_from_this(), done](Result<FilterPage> page) {
                if (!page) return done(fail(page.error()));
                if (const ClusterView& view = self->shards_.view(); view.version == oldest_version)
                  return done(fail(needs_upgrade(view)));
                self->take_page(*std::move(page));
                self->read(done);
              });
}

void BulkExport::take_page(FilterPage page) {
  more_ = page.more && !page.filters.empty();
  left_ -= page.filters.size();
  if (more_) after_ = page.filters.back().name;
  std::map<ShardId, std::pair<Group, std::uint64_t>> open;
  for (Descriptor& filter : page.filters) {
    const std::uint64_t bytes = filter.first_layer.partition_bytes();
    if (!filter.lies_only_in(filter.first_shard) || filter.filling || bytes > limits::small_filter_bytes) {
      ready_.push_back({std::move(filter)});
      continue;
    }
    auto& [group, group_bytes] = open[filter.first_shard];
    if (group.size() == filters_per_export_call || group_bytes >= bytes_per_export_call) {
      unread_.push_back(std::exchange(group, {}));
      group_bytes = 0;
    }
    group.push_back(std::move(filter));
    group_bytes += bytes;
  }
  for (auto& [shard, last] : open) unread_.push_back(std::move(last.first));
}

void BulkExport::read_groups(const Done<std::vector<ExportedFilter>>& done) {
  const std::size_t calls = std::min(unread_.size(), export_calls_per_round);
  const Done<void> answered =
      after_all(calls, [self = shared_from_this(), done](const Result<void>& /*all*/) { self->read(done); });
  for (std::size_t call = 0; call < calls; ++call) {
    const auto group = std::make_shared<Group>(std::move(unread_.front()));
    unread_.pop_front();
    request::ExportFilters request{.enough_bytes = bytes_per_export_call};
    for (const Descriptor& filter : *group) request.filters.push_back({filter.id, filter.generation});
    shards_.to_shard(group->front().first_shard, std::move(request), shards_.context(access_),
                     [this, group, answered](Result<response::ExportedFilters> reply) {
                       take_reply(std::move(*group), std::move(reply));
                       answered({});
                     });
  }
}

void BulkExport::take_reply(Group group, Result<response::ExportedFilters> reply) {
  // One damaged filter fails its call, and must not take the others with it.
  if (!reply || reply->filters.empty() || reply->filters.size() > group.size()) {
    for (Descriptor& filter : group) ready_.push_back({std::move(filter)});
    return;
  }
  // It is after the read, so no rotation that is counted from it comes early.
  const UnixTime now = shards_.clock().unix_time();
  auto filter = group.begin();
  for (response::ExportedFilters::Contents& contents : reply->filters) {
    ExportedFilter& exported = ready_.emplace_back(ExportedFilter{std::move(*filter++)});
    if (!contents.found) continue;
    exported.descriptor.last_add_at = std::max(exported.descriptor.last_add_at, contents.last_add_at);
    const filter::ExportHeader header = export_header(exported.descriptor, newest_version, now);
    filter::ExportWriter writer;
    std::string file = writer.begin(header);
    for (filter::Piece& piece : contents.pieces) {
      if (!piece.adds_to_copy()) continue;
      count_from_export(piece, header, {});
      file += writer.write(piece);
    }
    exported.file = std::move(file) + writer.end();
  }
  group.erase(group.begin(), filter);
  if (!group.empty()) unread_.push_back(std::move(group));
}

}  // namespace bloomery
