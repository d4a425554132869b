#include "node/storage/salvage/salvage.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/base/limits.hpp"
#include "node/shard/payload.hpp"
#include "node/storage/checkpoint/checkpoint_store.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/journal/log_store.hpp"
#include "node/storage/salvage/checkpoint_editor.hpp"

namespace bloomery::node {
namespace {

DiskError as_corruption(const Error& error) { return corruption(error.message).value(); }

class Salvager {
 public:
  Salvager(Database& log, Database& pages, ShardId shard, std::uint32_t shards, MemoryBudget& budget)
      : log_(&log), pages_(&pages), shard_(shard), shards_(shards), budget_(&budget) {}

  Stored<Salvaged> run() {
    const Result<std::optional<LogMeta>> meta = LogReader{*log_, shard_}.meta();
    if (!meta) doubt_all(meta.error().message);
    meta_ = meta.value_or(std::nullopt);
    return mend_checkpoint()
        .and_then([this] { return load(); })
        .and_then(
            [this](LoadedShard loaded) { return replay(loaded).and_then([&] { return save(loaded); }); })
        .and_then([this] { return load(); })
        .map([this](LoadedShard loaded) {
          const LogPosition position = loaded.state.applied();
          return Salvaged{std::move(loaded), position, damage_, all_hurt_, hurt_, lost_names_};
        });
  }

 private:
  void doubt_all(std::string cause) {
    damage_.push_back(std::move(cause));
    all_hurt_ = true;
  }

  void lack_entries(LogIndex first, LogIndex last) {
    doubt_all(fmt::format("the log of shard {} is damaged: entries {} to {} are corrupt or missing", shard_,
                          first, last));
  }

  Stored<void> mend_checkpoint() {
    CheckpointEditor editor{*pages_, shard_};
    for (const std::string& cause : editor.damage()) doubt_all(cause);
    lost_names_ = editor.lost_names();
    for (const auto& [id, header] : editor.headers()) {
      if (std::optional<PageDamage> found = editor.mend(id)) {
        damage_.push_back(std::move(found->cause));
        if (found->lost_bits) hurt_.insert(id.filter);
      }
    }
    LogPosition& applied = editor.summary().applied;
    if (meta_ && meta_->base.index > applied.index) {
      doubt_all(fmt::format("the log of shard {} begins after entry {}, but its checkpoint ends at entry {}",
                            shard_, meta_->base.index, applied.index));
      applied = meta_->base;
    }
    return editor.commit();
  }

  Stored<LoadedShard> load() {
    ShardLoader loader{shard_, shards_, *budget_, checkpoint::Parser::Pages::skipped};
    const auto feed = [&loader](const Record& record) { return loader.feed({&record, 1}); };
    return read_metadata(*pages_, shard_, feed)
        .and_then([&loader] { return std::move(loader).finish(); })
        .map_error(as_corruption);
  }

  Result<void> apply(LoadedShard& loaded, Entry entry) {
    ShardState& state = loaded.state;
    if (entry.position.index > state.applied().index + 1)
      lack_entries(state.applied().index + 1, entry.position.index - 1);
    while (entry.position.index > state.applied().index + 1)
      state.apply({.position = {state.applied().epoch, state.applied().index + 1}, .time = state.time()});
    for (CacheKeys lacking; !(lacking = state.lacks(entry)).empty();) {
      Result<Fetch> fetched =
          fetch(*pages_, shard_,
                {lacking, std::numeric_limits<std::uint64_t>::max(), budget_->reply_index().get()});
      if (!fetched) return fail(fetched.error());
      loaded.admit(*std::move(fetched));
    }
    entry.time = std::max(entry.time, state.time());
    state.apply(entry);
    return {};
  }

  Stored<void> replay(LoadedShard& loaded) {
    const LogPosition& applied = loaded.state.applied();
    const LogIndex last = meta_ ? meta_->last : std::numeric_limits<LogIndex>::max();
    Result<void> outcome;
    const auto visit = [&](std::string_view key, std::string_view value) {
      for (const EntryPtr& entry :
           unseal<std::vector<EntryPtr>>(key, value).value_or(std::vector<EntryPtr>{})) {
        const LogIndex index = entry->position.index;
        if (outcome && index > applied.index && index <= last && well_formed(entry->payload))
          outcome = apply(loaded, *entry);
      }
      return outcome.has_value();
    };
    std::string never;
    scan_past_damage(*log_->snapshot(), {run_key(shard_, applied.index + 1), log_meta_key(shard_)}, visit,
                     never, [](const KeyRange& /*shows_as_a_gap*/, const std::string& /*cause*/) {});
    end_ = std::max(loaded.whole_at, meta_ ? meta_->last : 0);
    if (end_ > applied.index) lack_entries(applied.index + 1, end_);
    return outcome.map_error(as_corruption);
  }

  Stored<void> save(LoadedShard& loaded) {
    for (loaded.checkpointer.start(loaded.state); loaded.checkpointer.running();) {
      const job::WritePages slice = loaded.checkpointer.next_slice(loaded.state, limits::mib);
      if (Stored<void> written = write_pages(*pages_, shard_, slice); !written) return written;
    }
    // A partition that is ahead of the log would skip the next entries.
    CheckpointEditor editor{*pages_, shard_};
    LogPosition& applied = editor.summary().applied;
    applied.index = std::max(applied.index, end_);
    return editor.commit().and_then([this] { return pages_->sync(); });
  }

  Database* log_;
  Database* pages_;
  ShardId shard_;
  std::uint32_t shards_;
  MemoryBudget* budget_;
  std::optional<LogMeta> meta_;
  LogIndex end_ = 0;
  std::vector<std::string> damage_;
  bool all_hurt_ = false;
  std::set<FilterId> hurt_;
  std::vector<std::string> lost_names_;
};

}  // namespace

Stored<Salvaged> salvage_shard(Database& log, Database& pages, ShardId shard, std::uint32_t shards,
                               MemoryBudget& budget) {
  return Salvager{log, pages, shard, shards, budget}.run();
}

}  // namespace bloomery::node
