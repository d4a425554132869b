#include "tests/node/storage/plain_replica.hpp"

#include <gtest/gtest.h>

#include <limits>
#include <stdexcept>
#include <utility>

#include "common/wire/codec.hpp"

namespace bloomery::test {

using namespace node;

PlainReplica::PlainReplica(const History& history, Storage& storage, std::uint64_t memory_bytes)
    : history_(&history), storage_(&storage), budget_(memory_bytes) {
  RecoveredShard found = storage.recover(0, shard_count, budget_).value();
  if (!found.damage.empty()) throw std::runtime_error{found.damage};
  meta_ = found.meta.value_or(LogMeta{});
  if (meta_.incomplete) return;
  loaded_ = std::move(found.loaded);
  const LogIndex applied = state().applied().index;
  EXPECT_GE(applied, meta_.commit);
  EXPECT_EQ(applied + found.unapplied.size(), meta_.last);
  EXPECT_EQ(state().digest(), history.digest(applied)) << "recovered at entry " << applied;
  for (const EntryPtr& entry : found.unapplied) {
    EXPECT_EQ(codec::encode(entry), codec::encode(history.entry(entry->position.index)));
  }
}

void PlainReplica::advance_to(LogIndex index) {
  std::vector<EntryPtr> entries;
  meta_.commit = meta_.last;
  while (meta_.last < std::min(index, history_->last())) entries.push_back(history_->entry(++meta_.last));
  write_log(std::move(entries));
  if (!checkpointer().holds_state()) apply();
}

void PlainReplica::apply() {
  for (LogIndex next = state().applied().index + 1; next <= meta_.last; ++next) {
    for (CacheKeys lacking; !(lacking = loaded_->state.lacks(*history_->entry(next))).empty();)
      fetch(lacking);
    const Response response = loaded_->state.apply(*history_->entry(next));
    if (next > loaded_->whole_at) {
      EXPECT_EQ(codec::encode(response), history_->response(next)) << next;
    }
  }
  evict();
}

void PlainReplica::fetch(const CacheKeys& keys) {
  fetches_ += keys.size();
  const DiskJob job{.work = job::FetchCold{keys, budget_.limit(), budget_.reply_index().get()}};
  const DiskResult result = storage_->run(job).value().value();
  if (const auto* damaged = std::get_if<outcome::Damaged>(&result.outcome))
    throw std::runtime_error{damaged->cause};
  EXPECT_TRUE(loaded_->admit(std::move(*std::get<outcome::ColdFetched>(result.outcome).fetched)).empty());
}

void PlainReplica::keep_cold() {
  keeps_cold_ = true;
  if (loaded_) evict();
}

void PlainReplica::evict() {
  if (!keeps_cold_ || checkpointer().running()) return;
  loaded_->state.on_saved();
  for (const EvictionCandidate& resident : loaded_->state.sample(std::numeric_limits<std::size_t>::max())) {
    if (!resident.changed) loaded_->evict(resident.key);
  }
  const LogIndex applied = state().applied().index;
  if (applied >= loaded_->whole_at) {
    EXPECT_EQ(state().digest(), history_->digest(applied)) << "evicted at entry " << applied;
  }
}

void PlainReplica::fetch_all() {
  const DiskJob job{.work = job::ReadSnapshot{std::numeric_limits<std::size_t>::max()}};
  const DiskResult result = storage_->run(job).value().value();
  checkpoint::Parser parser{0};
  for (const Record& record : std::get<outcome::SnapshotRead>(result.outcome).records) {
    const checkpoint::Parsed piece = parser.parse(record.key, record.value).value();
    if (const auto* catalog_entry = std::get_if<CatalogEntry>(&piece))
      fetch({catalog_entry->descriptor.name});
    if (const auto* header = std::get_if<checkpoint::Header>(&piece)) fetch({header->id.filter});
  }
}

void PlainReplica::write_slice(std::size_t max_bytes) {
  if (!checkpointer().running()) {
    round_start_ = state().applied();
    loaded_->checkpointer.start(loaded_->state);
  }
  job::WritePages slice = loaded_->checkpointer.next_slice(loaded_->state, max_bytes);
  EXPECT_NE(slice.flush, checkpointer().running());
  write_pages(std::move(slice));
  if (checkpointer().running()) return;
  loaded_->state.on_saved();
  meta_.base = round_start_;
  write_log();
  evict();
}

void PlainReplica::checkpoint(std::size_t max_bytes) {
  do write_slice(max_bytes);
  while (checkpointer().running());
}

void PlainReplica::install_from(Storage& source, std::size_t max_bytes,
                                const std::function<void()>& between) {
  loaded_.reset();
  meta_ = {.incomplete = true};
  write_log();
  write_pages({.wipe = true});

  static std::uint64_t snapshots = 0;
  const std::uint64_t snapshot = ++snapshots;
  ShardLoader loader{0, shard_count, budget_};
  for (bool last = false; !last; between()) {
    DiskResult result =
        source.run({.serial = snapshot, .work = job::ReadSnapshot{max_bytes}}).value().value();
    auto& read = std::get<outcome::SnapshotRead>(result.outcome);
    last = read.last;
    if (const Result<void> fed = loader.feed(read.records); !fed)
      throw std::runtime_error{fed.error().message};
    write_pages({.records = std::move(read.records), .flush = last});
  }
  loaded_ = std::move(loader).finish().value();
  meta_.base = state().applied();
  meta_.last = meta_.base.index;
  write_log();
  advance_to(loaded_->whole_at);
  meta_.incomplete = false;
  write_log();
}

template <class Write>
void PlainReplica::persist(Write write) {
  for (auto written = write(); !written; written = write()) {
    if (written.error().kind != DiskError::Kind::no_space || !on_no_space) throw written.error();
    on_no_space();
  }
}

void PlainReplica::write_log(std::vector<EntryPtr> entries) {
  const DiskJob job{.work = job::WriteLog{meta_, std::move(entries)}};
  persist([&] { return storage_->write_log({&job, 1}); });
  on_logged(meta_);
}

void PlainReplica::write_pages(job::WritePages pages) {
  const DiskJob job{.work = std::move(pages)};
  persist([&] { return storage_->run(job); });
}

}  // namespace bloomery::test
