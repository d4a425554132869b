#include "node/storage/recovery.hpp"

#include <algorithm>
#include <limits>
#include <new>
#include <set>
#include <utility>

#include "common/base/limits.hpp"
#include "node/storage/checkpoint_store.hpp"
#include "node/storage/log_store.hpp"

namespace bloomery::node {
namespace {

std::uint64_t filter_bytes(const ShardState& state) {
  std::uint64_t bytes = state.bytes() - state.catalog().replies().bytes();
  for (const auto& [id, partition] : state.contents().partitions) bytes -= partition.replies.bytes();
  return bytes;
}

// Every error other than out_of_memory is damage.
class Recovery {
 public:
  Recovery(LogReader& log, Database& pages, ShardId shard, std::uint32_t shards, std::optional<LogMeta> meta)
      : log_(&log), pages_(&pages), shard_(shard), shards_(shards), meta_(std::move(meta)) {}

  Result<RecoveredShard> run(MemoryBudget& budget, Intake& intake) {
    const auto enter = [&](Result<RecoveredShard> found) {
      const std::lock_guard lock{intake.mutex};
      intake.filter_bytes[shard_] = found && found->loaded ? filter_bytes(found->loaded->state) : 0;
      return found;
    };
    {
      const std::shared_lock together{intake.turn};
      Result<RecoveredShard> first = enter(attempt(budget, {[](PartitionId) { return false; }}));
      if (first || first.error().code != ErrorCode::out_of_memory) return first;
    }

    // A filter that was dropped after the checkpoint may have left its memory to another.
    const std::unique_lock alone{intake.turn};
    std::uint64_t room = budget.limit();
    for (const auto& [shard, bytes] : intake.filter_bytes) room -= std::min(room, bytes);
    return enter(find_removed().and_then([&](const std::set<PartitionId>& removed) {
      return attempt(budget, {[&removed](PartitionId id) { return removed.contains(id); }, room});
    }));
  }

 private:
  enum class Adds : std::uint8_t { applied, skipped };

  Result<std::set<PartitionId>> find_removed() {
    MemoryBudget unlimited{std::numeric_limits<std::uint64_t>::max() / 2};
    Result<RecoveredShard> outline = attempt(unlimited, {[](PartitionId) { return true; }}, Adds::skipped);
    if (!outline) return fail(outline.error());
    return outline->loaded ? outline->loaded->state.changes().removed : std::set<PartitionId>{};
  }

  Result<RecoveredShard> attempt(MemoryBudget& budget, ShardLoader::Restart restart,
                                 Adds adds = Adds::applied) {
    const std::optional<std::uint64_t> room = restart.room_bytes;
    Result<LoadedShard> loaded = load(budget, std::move(restart));
    if (!loaded) return fail(loaded.error());
    RecoveredShard found{.meta = meta_, .checkpoint = loaded->state.contents().applied};
    try {
      if (Result<void> replayed = replay(*loaded, found, adds); !replayed) return fail(replayed.error());
    } catch (const std::bad_alloc&) {
      return fail(ErrorCode::out_of_memory, "the system refused the memory for shard {}", shard_);
    }
    const std::uint64_t bytes = filter_bytes(loaded->state);
    if (room ? bytes > *room : budget.used() > budget.limit())
      return fail(out_of_memory(bytes, room.value_or(0)));
    found.loaded = *std::move(loaded);
    return found;
  }

  Result<LoadedShard> load(MemoryBudget& budget, ShardLoader::Restart restart) {
    CheckpointReader reader{*pages_, shard_};
    ShardLoader loader{shard_, shards_, budget, std::move(restart)};
    for (bool last = false; !last;) {
      const Result<outcome::SnapshotRead> read = reader.read(limits::mib);
      if (!read) return fail(read.error());
      if (!meta_ && !read->records.empty())
        return log_->damage("it is missing, though there is a checkpoint");
      if (Result<void> fed = loader.feed(read->records); !fed) return fail(fed.error());
      last = read->last;
    }
    return std::move(loader).finish();
  }

  Result<void> replay(LoadedShard& loaded, RecoveredShard& found, Adds adds) {
    const LogMeta meta = meta_.value_or(LogMeta{});
    if (loaded.whole_at > meta.last) {
      return log_->damage(
          fmt::format("it ends at entry {}, but the checkpoint needs entry {}", meta.last, loaded.whole_at));
    }
    if (meta.base.index > found.checkpoint.index) {
      return log_->damage(fmt::format("it begins after entry {}, but the checkpoint ends at entry {}",
                                      meta.base.index, found.checkpoint.index));
    }

    const LogIndex through = std::max(meta.commit, loaded.whole_at);
    LogPosition previous = meta.base;
    ShardTime time = loaded.state.contents().time;
    const auto meets_checkpoint = [&found](LogPosition position) {
      return position.index != found.checkpoint.index || position == found.checkpoint;
    };
    bool fits = meets_checkpoint(previous);
    const auto visit = [&](EntryPtr entry) {
      const bool fresh = entry->position.index > found.checkpoint.index;
      fits =
          entry->position > previous && meets_checkpoint(entry->position) && (!fresh || entry->time >= time);
      if (found.epoch_starts.empty() || entry->position.epoch != previous.epoch) {
        found.epoch_starts.push_back(entry->position);
      }
      previous = entry->position;
      if (!fits || !fresh) return fits;
      time = entry->time;
      if (entry->position.index > through) {
        found.unapplied.push_back(std::move(entry));
      } else if (adds == Adds::skipped && std::holds_alternative<command::Add>(entry->command)) {
        loaded.state.apply({.position = entry->position, .time = entry->time});
      } else {
        loaded.state.apply(*entry);
        found.replayed_bytes += weight(*entry);
      }
      return true;
    };
    Result<void> scanned = fits ? log_->scan(meta.base.index + 1, meta.last, visit) : Result<void>{};
    if (!fits) return log_->damage(fmt::format("entry {} belongs to another history", previous.index));
    return scanned;
  }

  LogReader* log_;
  Database* pages_;
  ShardId shard_;
  std::uint32_t shards_;
  std::optional<LogMeta> meta_;
};

}  // namespace

Result<RecoveredShard> recover_shard(Database& log, Database& pages, ShardId shard, std::uint32_t shards,
                                     MemoryBudget& budget, Intake& intake) {
  LogReader reader{log, shard};
  const Result<std::optional<LogMeta>> found = reader.meta();
  if (!found) return RecoveredShard{.damage = found.error().message};
  const std::optional<LogMeta>& meta = *found;
  if (meta && meta->incomplete) return RecoveredShard{.meta = meta};

  Result<RecoveredShard> recovered = Recovery{reader, pages, shard, shards, meta}.run(budget, intake);
  if (recovered || recovered.error().code == ErrorCode::out_of_memory) return recovered;
  return RecoveredShard{.meta = meta, .damage = recovered.error().message};
}

}  // namespace bloomery::node
