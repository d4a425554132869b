#include "node/storage/repair/repair.hpp"

#include <algorithm>
#include <limits>
#include <system_error>
#include <utility>

#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/base/random.hpp"
#include "node/storage/directory/data_directory.hpp"
#include "node/storage/directory/directory_layout.hpp"
#include "node/storage/repair/best_effort_reader.hpp"
#include "node/storage/repair/repair_plan.hpp"

namespace bloomery::node {
namespace {

template <class T>
Result<T> as_result(Stored<T> stored) {
  return std::move(stored).map_error(
      [](const DiskError& error) { return Error{ErrorCode::unavailable, error.message}; });
}

class Repair {
 public:
  explicit Repair(const std::filesystem::path& path) : folder_(path) {}

  Result<Diagnosis> run(std::optional<UnixTime> accepted_at) {
    if (!folder_.try_lock()) return fail(ErrorCode::unavailable, "a process is using it; stop that first");
    if (folder_.has(layout::repaired))
      return fail(ErrorCode::unavailable,
                  "a repair was cut short at its last step; `bloomery serve` finishes it");
    if (!folder_.has(layout::identity) && folder_.is_vacant(layout::log))
      return fail(ErrorCode::unavailable, "it is not a data directory");
    folder_.require_readable();
    const Result<Identity> identity =
        folder_.has(layout::identity)
            ? decode_identity(folder_.read(layout::identity, limits::kib))
            : fail(ErrorCode::unavailable, "is damaged: its identity file is missing");
    if (!identity && identity.error().code == ErrorCode::incompatible)
      return fail(ErrorCode::incompatible, "it {}", identity.error().message);
    if (identity && identity->mode == Mode::node) return repair_node(accepted_at.has_value());

    BestEffortReader reader{folder_};
    if (!identity && !is_of_serve(reader.log()))
      return fail(ErrorCode::unavailable, "it {}, and it does not look like one of `serve`",
                  identity.error().message);
    if (!identity) note("it " + identity.error().message);
    identity_ = identity.value_or(Identity{.cluster = random_id(), .shards = serve_shards});

    RepairPlan plan{identity_.shards};
    if (Result<void> examined = examine(reader, plan); !examined) return fail(examined.error());
    if (!accepted_at || found_.damage.empty()) return found_;
    return rebuild(plan, *accepted_at).map([this] { return found_; });
  }

 private:
  struct Sources {
    Database* log = nullptr;
    Database* pages = nullptr;
  };

  static bool is_of_serve(Database& log) {
    for (ShardId shard = 0; shard <= serve_shards; ++shard) {
      const std::optional<LogMeta> meta = LogReader{log, shard}.meta().value_or(std::nullopt);
      if (shard == serve_shards ? meta.has_value() : !meta || meta->record.in_sync.size() != 1) return false;
    }
    return true;
  }

  void note(const std::string& damage) {
    if (std::ranges::count(found_.damage, damage) == 0) found_.damage.push_back(damage);
  }

  // A node mends all else by itself, but cannot tell a lost folder from one that is not mounted yet.
  Result<Diagnosis> repair_node(bool accepted) {
    found_.of_a_node = true;
    for (const std::string name : {layout::log, layout::pages}) {
      if (folder_.is_vacant(name)) note(name + "/ is missing");
    }
    if (found_.damage.empty()) {
      return fail(
          ErrorCode::unavailable,
          "it belongs to a node, whose peers mend it when it runs; if no peer can, see `bloomery cluster "
          "recover --accept-loss`");
    }
    if (accepted) folder_.write(layout::refill, "");
    return found_;
  }

  Result<void> examine(BestEffortReader& reader, RepairPlan& plan) {
    for (ShardId shard = 0; shard < identity_.shards; ++shard) {
      const auto [log, stored] = sources_.emplace_back(Sources{&reader.log(shard), &reader.pages(shard)});
      Overlay pages{stored};
      const Result<std::string> refusal =
          recover_shard(*log, *stored, shard, identity_.shards, budget_).map([](RecoveredShard found) {
            return std::move(found.damage);
          });
      if (!refusal) return fail(refusal.error());
      Result<Salvaged> salvaged = as_result(salvage_shard(*log, pages, shard, identity_.shards, budget_));
      if (!salvaged) return fail(salvaged.error());
      if (!refusal->empty() && salvaged->damage.empty()) {
        salvaged->damage.push_back(*refusal);
        salvaged->all_hurt = true;
      }
      const CheckpointEditor checkpoint{pages, shard};
      add_quarantined(shard, *stored, checkpoint, *salvaged);
      // A lost log explains whatever its shards then lack.
      if (!reader.log_may_be_short())
        std::ranges::for_each(salvaged->damage, std::bind_front(&Repair::note, this));
      salvaged->all_hurt = salvaged->all_hurt || reader.log_may_be_short() || log != &reader.log();
      found_.others_may_be_gone = found_.others_may_be_gone || salvaged->all_hurt;
      if (shard == records_shard) found_.records_may_be_stale = salvaged->all_hurt;
      std::ranges::remove_copy_if(salvaged->lost_names, std::inserter(found_.gone, found_.gone.end()),
                                  is_hidden);
      plan.add(shard, *salvaged, checkpoint);
    }
    plan.end_splits();
    std::ranges::for_each(reader.damage(), std::bind_front(&Repair::note, this));
    if (found_.damage.empty()) return {};
    for (const auto& [id, filter] : plan.filters()) {
      found_.gone.erase(filter.name);
      if (plan.may_lack_keys(filter)) found_.hurt.insert(filter.name);
    }
    found_.unhurt = plan.filters().size() - found_.hurt.size();
    return {};
  }

  static void add_quarantined(ShardId shard, Database& stored, const CheckpointEditor& checkpoint,
                              Salvaged& salvaged) {
    const Quarantine quarantine{stored};
    for (const auto& [id, header] : checkpoint.headers()) {
      const std::optional<std::string> cause =
          quarantine.saved_cause(id.filter, shard).value_or("the list of damaged filters cannot be read");
      if (cause && salvaged.hurt.insert(id.filter).second) salvaged.damage.push_back(*cause);
    }
  }

  Result<void> rebuild(const RepairPlan& plan, UnixTime now) {
    for (const char* name : {layout::log, layout::pages}) {
      if (folder_.is_mount_point(name))
        return fail(ErrorCode::unavailable, "{}/ is a mount point; repair a copy that lies on one volume",
                    name);
    }
    folder_.remove(layout::repairing);
    Result<void> built =
        DataDirectory::open({folder_.path() / layout::repairing, Mode::serve})
            .and_then([&](const std::unique_ptr<DataDirectory>& fresh) {
              Result<void> done = fresh->set_cluster(identity_.cluster, identity_.shards);
              for (ShardId shard = 0; done && shard < identity_.shards; ++shard)
                done = rebuild_shard(shard, plan, now, *fresh);
              return done.and_then([&] { return as_result(fresh->storage().run(flush_job())); })
                  .and_then([&](const auto& /*flushed*/) { return fresh->mark_clean(); });
            });
    if (built && !folder_.has(fmt::format("{}/{}", layout::repairing, layout::clean_stop)))
      built = fail(ErrorCode::out_of_disk, "there is no space for a second copy of its data");
    if (!built) {
      folder_.remove(layout::repairing);
      return built;
    }
    folder_.rename(layout::repairing, layout::repaired);
    found_.set_aside = DataDirectory::finish_repair(folder_);
    return {};
  }

  static DiskJob flush_job() { return {.work = job::WritePages{.records = {}, .flush = true}}; }

  Result<void> rebuild_shard(ShardId shard, const RepairPlan& plan, UnixTime now, DataDirectory& fresh) {
    Database& log = *sources_[shard].log;
    Overlay pages{sources_[shard].pages};
    if (const auto salvaged = as_result(salvage_shard(log, pages, shard, identity_.shards, budget_));
        !salvaged)
      return fail(salvaged.error());
    CheckpointEditor checkpoint{pages, shard};
    plan.carry_out(shard, checkpoint, now);
    if (Result<void> edited = as_result(checkpoint.commit()); !edited) return edited;

    CheckpointReader reader{pages, shard};
    for (bool last = false; !last;) {
      Result<outcome::SnapshotRead> read = reader.read(limits::mib);
      if (!read) return fail(read.error());
      last = read->last;
      const DiskJob write{.shard = shard, .work = job::WritePages{.records = std::move(read->records)}};
      if (const auto written = as_result(fresh.storage().run(write)); !written) return fail(written.error());
    }
    const LogPosition end = checkpoint.summary().applied;
    const NodeId self = fresh.identity().node;
    const LogMeta meta{
        .record = {1, end.epoch + 1, self, {self}}, .commit = end.index, .base = end, .last = end.index};
    const std::vector<DiskJob> bounds{{.shard = shard, .work = job::WriteLog{meta}}};
    return as_result(fresh.storage().write_log(bounds)).map([](const auto& /*results*/) {});
  }

  Folder folder_;
  Identity identity_;
  MemoryBudget budget_{std::numeric_limits<std::int64_t>::max()};
  std::vector<Sources> sources_;  // of each shard
  Diagnosis found_;
};

}  // namespace

Result<Diagnosis> repair(const std::filesystem::path& path, std::optional<UnixTime> accepted_at) {
  Result<Diagnosis> outcome = fail(ErrorCode::unavailable, "there is no such directory");
  try {
    if (std::filesystem::is_directory(path)) outcome = Repair{path}.run(accepted_at);
  } catch (const std::system_error& error) {
    outcome = fail(ErrorCode::unavailable, "{}", error.code().message());
  }
  if (outcome) return outcome;
  return fail(outcome.error().code, "cannot repair {}: {}", quote(path.string()), outcome.error().message);
}

}  // namespace bloomery::node
