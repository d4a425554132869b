#include "node/storage/log_store.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/base/overloaded.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

constexpr char entry_tag = 'e';
constexpr char meta_tag = 'm';
constexpr LogIndex max_index = std::numeric_limits<LogIndex>::max() - 1;

void erase_entries(Batch& batch, ShardId shard, LogIndex after, LogIndex through) {
  if (after < through) batch.erase(entry_key(shard, after + 1), entry_key(shard, through + 1));
}

bool well_formed(const KeyBatch& keys) {
  std::uint64_t count = 0;
  for (const PartitionSlice& slice : keys.slices) count += slice.keys;
  return count == keys.hashes.size();
}

bool well_formed(const Descriptor& descriptor) {
  return descriptor.first_layer.valid() && descriptor.goal.partitions >= 1 &&
         descriptor.goal.partitions <= limits::partitions;
}

}  // namespace

std::string log_meta_key(ShardId shard) { return make_key(shard, meta_tag); }

std::string entry_key(ShardId shard, LogIndex index) { return make_key(shard, entry_tag, index); }

bool well_formed(const Entry& entry) {
  const auto valid_layers = [](const command::NewLayers& growth) {
    return std::ranges::all_of(growth.layers, &filter::LayerGeometry::valid);
  };
  return std::visit(
      Overloaded{[](const command::Add& add) { return well_formed(*add.keys); },
                 [&](const command::Grow& grow) { return std::ranges::all_of(grow.growths, valid_layers); },
                 [](const command::Create& create) { return well_formed(create.descriptor); },
                 [](const request::MakePartitions& make) { return well_formed(make.descriptor); },
                 [](const auto& /*other*/) { return true; }},
      entry.command);
}

Stored<void> LogWriter::write(std::span<const DiskJob> jobs) {
  // Taken out until the write succeeds: a shard with no extent has all else erased, which is always right.
  std::map<ShardId, Extent> written;
  Batch batch;
  for (const DiskJob& job : jobs) {
    const auto& [meta, entries] = std::get<job::WriteLog>(job.work);
    INVARIANT(meta.base.index <= meta.last &&
              (entries.empty() || entries.back()->position.index == meta.last));
    written.insert(extents_.extract(job.shard));
    Extent& extent = written.try_emplace(job.shard, Extent{0, max_index}).first->second;
    erase_entries(batch, job.shard, extent.base, std::min(extent.last, meta.base.index));
    erase_entries(batch, job.shard, std::max(extent.base, meta.last), extent.last);
    extent = {meta.base.index, meta.last};

    for (const EntryPtr& entry : entries) {
      if (entry->position.index <= meta.base.index) continue;
      std::string key = entry_key(job.shard, entry->position.index);
      std::string value = seal(key, *entry, weight(*entry));
      batch.put(std::move(key), std::move(value));
    }
    const std::string key = log_meta_key(job.shard);
    batch.put(key, seal(key, meta));
  }
  return log_->write(batch).and_then([this] { return log_->sync(); }).map([&] { extents_.merge(written); });
}

Result<std::optional<LogMeta>> LogReader::meta() {
  const std::string key = log_meta_key(shard_);
  const auto value = snapshot_->get(key);
  if (!value) return damage("its bounds cannot be read: " + value.error().message);
  if (const std::optional<std::string>& sealed = *value) {
    std::optional<LogMeta> meta = unseal<LogMeta>(key, *sealed);
    if (!meta || meta->base.index > meta->last || meta->last > max_index)
      return damage("its bounds are corrupt");
    return meta;
  }
  bool has_entries = false;
  const auto scanned = snapshot_->scan(entry_key(shard_, 0), key, [&](std::string_view, std::string_view) {
    has_entries = true;
    return false;
  });
  if (!scanned || has_entries) return damage("its bounds are missing");
  return std::nullopt;
}

Result<void> LogReader::scan(LogIndex first, LogIndex last, const std::function<bool(EntryPtr)>& visit) {
  if (first > last) return {};
  LogIndex next = first;
  bool stopped = false;
  std::string_view fault = "is missing";
  const auto decode = [&](std::string_view key, std::string_view value) {
    if (key != entry_key(shard_, next)) return false;
    std::optional<Entry> entry = unseal<Entry>(key, value);
    if (!entry || entry->position.index != next || !well_formed(*entry)) {
      fault = "is corrupt";
      return false;
    }
    next += 1;
    stopped = !visit(std::make_shared<const Entry>(*std::move(entry)));
    return !stopped;
  };
  const Stored<void> scanned = snapshot_->scan(entry_key(shard_, first), entry_key(shard_, last + 1), decode);
  if (!scanned) return damage(fmt::format("entry {} cannot be read: {}", next, scanned.error().message));
  if (!stopped && next <= last) return damage(fmt::format("entry {} {}", next, fault));
  return {};
}

Result<outcome::LogRead> LogReader::read(const job::ReadLog& job) {
  const auto found = meta();
  if (!found) return fail(found.error());
  const LogMeta bounds = found->value_or(LogMeta{});
  outcome::LogRead read;
  if (job.first <= bounds.base.index) return read;
  std::uint64_t bytes = 0;
  const auto keep = [&](EntryPtr entry) {
    bytes += weight(*entry);
    read.entries.push_back(std::move(entry));
    return bytes < job.max_bytes;
  };
  return scan(job.first, std::min(job.last, bounds.last), keep).map([&read] { return std::move(read); });
}

tl::unexpected<Error> LogReader::damage(std::string_view what) const {
  return fail(ErrorCode::unavailable, "the log of shard {} is damaged: {}", shard_, what);
}

}  // namespace bloomery::node
