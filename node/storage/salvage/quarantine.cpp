#include "node/storage/salvage/quarantine.hpp"

#include <limits>

#include "node/storage/checkpoint/checkpoint_store.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/overlay.hpp"
#include "node/storage/salvage/checkpoint_editor.hpp"

namespace bloomery::node {
namespace {

// After the keys of every shard. That it is there is what counts, so its value has no checksum.
std::string quarantine_key(ShardId shard, FilterId filter) {
  return make_key(std::numeric_limits<ShardId>::max(), shard, filter);
}

std::vector<checkpoint::Header> readable_headers(Snapshot& pages, ShardId shard, FilterId filter) {
  std::vector<checkpoint::Header> headers;
  const auto take = [&headers](std::string_view key, std::string_view value) {
    auto header = unseal<checkpoint::Header>(key, value);
    if (header && checkpoint::well_formed(*header)) headers.push_back(*std::move(header));
    return true;
  };
  const checkpoint::Parser parser{shard, checkpoint::Parser::Pages::skipped};
  static_cast<void>(scan_records(pages, parser, checkpoint::filter_keys(filter), take));
  return headers;
}

}  // namespace

Result<Fetch> Quarantine::fetch(ShardId shard, const job::FetchCold& job, const IsStub& is_stub) {
  Result<Fetch> fetched = node::fetch(*pages_, shard, job, is_stub);
  if (!fetched) fetched = fetch_mended(shard, job, is_stub);
  if (!fetched) return fetched;
  for (const auto& found : fetched->found) {
    const auto* filter = std::get_if<StoredFilter>(&found);
    if (filter == nullptr || filter->partitions.empty()) continue;
    const Result<std::optional<std::string>> saved = saved_cause(filter->id, shard);
    if (!saved) return fail(saved.error());
    if (const std::optional<std::string>& cause = *saved) fetched->damaged.try_emplace(filter->id, *cause);
  }
  for (const auto& [filter, cause] : fetched->damaged) {
    if (report_) report_(cause);
  }
  return fetched;
}

Result<Fetch> Quarantine::fetch_mended(ShardId shard, const job::FetchCold& job, const IsStub& is_stub) {
  // Only the first is sure to be wanted, and the others are asked for again.
  job::FetchCold first = job;
  first.keys = {job.keys.front()};
  const auto* filter = std::get_if<FilterId>(&first.keys.front());
  if (filter == nullptr) {
    Result<Fetch> alone = node::fetch(*pages_, shard, first, is_stub);
    const auto* reply = std::get_if<ColdReply>(&first.keys.front());
    if (alone || reply == nullptr) return alone;
    const std::scoped_lock lock{mutex_};
    unsaved_[quarantine_key(shard, reply->partition.filter)] = alone.error().message;
    Fetch lost;
    lost.found.emplace_back(StoredReply{*reply});
    lost.damaged[reply->partition.filter] = alone.error().message;
    return lost;
  }

  const std::unique_ptr<Snapshot> stored = pages_->snapshot();
  const std::vector<checkpoint::Header> headers = readable_headers(*stored, shard, *filter);
  Batch changes;
  std::string cause;
  for (const checkpoint::Header& header : headers) {
    if (std::optional<PageDamage> damage = mend_pages(*stored, shard, header, changes)) cause = damage->cause;
  }
  Overlay mended{pages_};
  static_cast<void>(mended.write(changes));
  Result<Fetch> fetched = node::fetch(mended, shard, first, is_stub);
  auto* found = fetched ? std::get_if<StoredFilter>(&fetched->found.front()) : nullptr;
  if (found == nullptr || cause.empty()) return fetched;

  found->headers = headers;  // so that a checkpoint leaves the bad page for a repair to read
  fetched->damaged[*filter] = cause;
  const std::scoped_lock lock{mutex_};
  unsaved_[quarantine_key(shard, *filter)] = cause;
  return fetched;
}

Stored<void> Quarantine::save() {
  const std::scoped_lock lock{mutex_};
  if (unsaved_.empty()) return {};
  Batch batch;
  for (const auto& [key, cause] : unsaved_) batch.put(key, cause);
  return pages_->write(batch).map([this] { unsaved_.clear(); });
}

Result<std::optional<std::string>> Quarantine::saved_cause(FilterId filter, ShardId shard) const {
  Stored<std::optional<std::string>> cause = pages_->snapshot()->get(quarantine_key(shard, filter));
  if (cause) return *std::move(cause);
  return fail(ErrorCode::unavailable, "the checkpoint of shard {} is damaged: {}", shard,
              cause.error().message);
}

}  // namespace bloomery::node
