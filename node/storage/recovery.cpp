#include "node/storage/recovery.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "node/shard/payload.hpp"
#include "node/storage/checkpoint/cold_reads.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/journal/log_store.hpp"
#include "node/storage/salvage/quarantine.hpp"

namespace bloomery::node {
namespace {

bool is_damage(const Error& error) {
  return error.code != ErrorCode::out_of_memory && error.code != ErrorCode::incompatible;
}

class Recovery {
 public:
  Recovery(LogReader& log, Database& pages, ShardId shard, std::uint32_t shards, MemoryBudget& budget,
           std::optional<LogMeta> meta, Quarantine* quarantine)
      : log_(&log),
        pages_(&pages),
        shard_(shard),
        shards_(shards),
        budget_(&budget),
        meta_(std::move(meta)),
        quarantine_(quarantine) {}

  Result<RecoveredShard> run() {
    Result<RecoveredShard> first = attempt(Pass::within_budget);
    if (first || first.error().code != ErrorCode::out_of_memory) return first;

    // A filter that was dropped after the checkpoint may have left its memory to another.
    is_stub_ = [](PartitionId) { return true; };
    Result<RecoveredShard> dry = attempt(Pass::dry_run);
    if (!dry) return dry;
    is_stub_ = [removed = dry->loaded.value().state.partitions().changes().removed](PartitionId id) {
      return removed.contains(id);
    };
    dry->loaded.reset();  // its memory is needed
    return attempt(Pass::minimal);
  }

 private:
  enum class Pass : std::uint8_t {
    within_budget,  // gives up when the budget is spent
    dry_run,        // only finds the partitions that the log removes
    minimal,  // loads only what it must, and borrows beyond the budget: a node must run to free any memory
  };

  Result<RecoveredShard> attempt(Pass pass) {
    pass_ = pass;
    try {
      Result<LoadedShard> loaded = load();
      if (!loaded) return fail(loaded.error());
      RecoveredShard found{{.meta = meta_, .checkpoint = loaded->state.applied()}};
      if (Result<void> replayed = replay(*loaded, found); !replayed) return fail(replayed.error());
      found.loaded = *std::move(loaded);
      return found;
    } catch (const std::bad_alloc&) {
      return fail(ErrorCode::out_of_memory,
                  "the system refuses the memory for the filters that shard {} must replay; see the "
                  "process's limits (ulimit -v and -d)",
                  shard_);
    }
  }

  Result<LoadedShard> load() {
    ShardLoader loader{shard_, shards_, *budget_, checkpoint::Parser::Pages::skipped};
    const auto feed = [&](const Record& record) -> Result<void> {
      if (!meta_) return log_->damage("it is missing, though there is a checkpoint");
      return loader.feed({&record, 1});
    };
    const Result<void> read = read_metadata(
        *pages_, shard_, feed, [&loader](const PartitionChecks& checks) { loader.take(checks); });
    if (!read) return fail(read.error());
    const CacheKeys first = pass_ == Pass::within_budget ? loader.first_filters() : CacheKeys{};
    Result<LoadedShard> loaded = std::move(loader).finish();
    if (!loaded) return loaded;
    if (Result<void> fetched = fetch_into(*loaded, first); !fetched) return fail(fetched.error());
    return loaded;
  }

  Result<void> fetch_into(LoadedShard& loaded, const CacheKeys& keys) {
    const auto read = [&](const job::FetchCold& job) {
      return (quarantine_ != nullptr ? quarantine_->fetch(shard_, job, is_stub_)
                                     : fetch(*pages_, shard_, job, is_stub_))
          .map([&loaded](Fetch fetched) { return loaded.admit(std::move(fetched)); });
    };
    ReplyIndex* const index = budget_->reply_index().get();
    return read({keys, room(), index}).and_then([&](const std::vector<LargeFilter>& unread) -> Result<void> {
      if (unread.empty()) return {};
      const LargeFilter& large = unread.front();
      if (pass_ == Pass::within_budget) return fail(out_of_memory(large.bytes, room()));
      return read({{large.id}, large.bytes, index, budget_->scratch()}).map([](const auto& /*none*/) {});
    });
  }

  // What was loaded unasked must not push out what the last run had room for.
  [[nodiscard]] std::uint64_t room() const {
    const std::uint64_t limit = budget_->limit() + (pass_ == Pass::within_budget ? 0 : budget_->limit() / 8);
    return limit - std::min(limit, budget_->used());
  }

  Result<void> apply(LoadedShard& loaded, const Entry& entry) {
    if (pass_ == Pass::dry_run && std::holds_alternative<command::Add>(command_of(entry))) {
      loaded.state.apply({.position = entry.position, .time = entry.time});
      return {};
    }
    for (CacheKeys lacking; !(lacking = loaded.state.lacks(entry)).empty();) {
      if (Result<void> fetched = fetch_into(loaded, lacking); !fetched) return fetched;
    }
    const bool fits = entry.memory.bytes <= room();
    if (!fits && pass_ == Pass::within_budget) return fail(out_of_memory(entry.memory.bytes, room()));
    const filter::PagedMemory::Borrowing borrowing{fits ? nullptr : budget_->scratch()};
    loaded.state.apply(entry);
    return {};
  }

  Result<void> replay(LoadedShard& loaded, RecoveredShard& found) {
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
    loaded.state.skip_digests_through(through);  // nobody waits for them, and stubs have no bits
    LogPosition previous = meta.base;
    ShardTime time = loaded.state.time();
    const auto meets_checkpoint = [&found](LogPosition position) {
      return position.index != found.checkpoint.index || position == found.checkpoint;
    };
    bool fits = meets_checkpoint(previous);
    Result<void> applied;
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
      } else {
        applied = apply(loaded, *entry);
        found.replayed_bytes += weight(*entry);
      }
      return applied.has_value();
    };
    Result<void> scanned = fits ? log_->scan(meta.base.index + 1, meta.last, visit) : Result<void>{};
    if (!fits) return log_->damage(fmt::format("entry {} belongs to another history", previous.index));
    return applied ? scanned : applied;
  }

  LogReader* log_;
  Database* pages_;
  ShardId shard_;
  std::uint32_t shards_;
  MemoryBudget* budget_;
  std::optional<LogMeta> meta_;
  Quarantine* quarantine_;
  Pass pass_ = Pass::within_budget;
  IsStub is_stub_;
};

LogPosition checkpoint_position(Database& pages, ShardId shard) {
  const std::string key = checkpoint::summary_key();
  const std::optional<std::string> stored =
      pages.snapshot()->get(make_key(shard) + key).value_or(std::nullopt);
  return unseal<checkpoint::Summary>(key, stored.value_or("")).value_or(checkpoint::Summary{}).applied;
}

}  // namespace

Result<RecoveredShard> recover_shard(Database& log, Database& pages, ShardId shard, std::uint32_t shards,
                                     MemoryBudget& budget, Quarantine* quarantine) {
  const auto unusable = [&](std::optional<LogMeta> meta, std::string damage) {
    return RecoveredShard{{.meta = std::move(meta),
                           .damage = std::move(damage),
                           .checkpoint = checkpoint_position(pages, shard)}};
  };
  LogReader reader{log, shard};
  const Result<std::optional<LogMeta>> found = reader.meta();
  if (!found && !is_damage(found.error())) return fail(found.error());
  if (!found) return unusable({}, found.error().message);
  const std::optional<LogMeta>& meta = *found;
  if (meta && meta->incomplete) return unusable(meta, {});

  Result<RecoveredShard> recovered = Recovery{reader, pages, shard, shards, budget, meta, quarantine}.run();
  if (recovered || !is_damage(recovered.error())) return recovered;
  return unusable(meta, recovered.error().message);
}

}  // namespace bloomery::node
