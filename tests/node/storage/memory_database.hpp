#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "node/storage/database.hpp"

namespace bloomery::test {

// A database that can lose power, fail and be damaged. What it does follows from the calls made on it alone.
class MemoryDatabase : public node::Database {
 public:
  using Values = std::map<std::string, std::shared_ptr<const std::string>, std::less<>>;

  node::Stored<void> write(const node::Batch& batch) override {
    const std::scoped_lock lock{mutex_};
    if (failure_) return failed(*failure_);
    Changes& changes = unsynced_.emplace_back();
    for (const auto& [kind, key, operand] : batch.changes()) {
      changes.push_back({kind, key, std::make_shared<const std::string>(operand)});
    }
    // Snapshots keep the old map.
    if (values_.use_count() > 1) values_ = std::make_shared<Values>(*values_);
    apply(changes, *values_);
    return {};
  }

  node::Stored<void> sync() override {
    const std::scoped_lock lock{mutex_};
    if (failure_) return failed(*failure_);
    keep_unsynced(unsynced_.size());
    syncs_ += 1;
    return {};
  }

  std::unique_ptr<node::Snapshot> snapshot() override {
    const std::scoped_lock lock{mutex_};
    return std::make_unique<View>(mutex_, values_);
  }

  // Keeps what was synced, and as many of the batches after it as `random` picks. Ends any failure.
  void crash(std::uint64_t random) {
    const std::scoped_lock lock{mutex_};
    keep_unsynced(random % (unsynced_.size() + 1));
    values_ = std::make_shared<Values>(durable_);
    failure_.reset();
  }

  // Every write and sync fails so, until this is called with nothing.
  void fail_with(std::optional<node::DiskError::Kind> kind) {
    const std::scoped_lock lock{mutex_};
    failure_ = kind;
  }

  // Replaces a stored value, or loses it.
  void damage(const std::string& key, const std::optional<std::string>& value) {
    node::Batch batch;
    value ? batch.put(key, *value) : batch.erase(key);
    static_cast<void>(write(batch).and_then([this] { return sync(); }));
  }

  [[nodiscard]] Values values() const {
    const std::scoped_lock lock{mutex_};
    return *values_;
  }

  [[nodiscard]] std::uint64_t bytes() const {
    std::uint64_t bytes = 0;
    for (const auto& [key, value] : values()) bytes += key.size() + value->size();
    return bytes;
  }

  [[nodiscard]] std::uint64_t syncs() const {
    const std::scoped_lock lock{mutex_};
    return syncs_;
  }

 private:
  struct Change {
    node::Batch::Kind kind;
    std::string key;
    std::shared_ptr<const std::string> operand;
  };
  using Changes = std::vector<Change>;

  class View : public node::Snapshot {
   public:
    View(std::mutex& mutex, std::shared_ptr<const Values> values)
        : mutex_(mutex), values_(std::move(values)) {}

    // Under the lock, as a write that finds the map unshared changes it in place.
    ~View() override {
      const std::scoped_lock lock{mutex_};
      values_.reset();
    }

    node::Stored<void> skip_scan(std::string_view first, std::string_view end, const Visit& visit,
                                 std::string& skip_to) override {
      for (auto next = values_->lower_bound(first); next != values_->end() && next->first < end; ++next) {
        if (next->first >= skip_to && !visit(next->first, *next->second)) break;
      }
      return {};
    }

   private:
    std::mutex& mutex_;
    std::shared_ptr<const Values> values_;
  };

  static node::Stored<void> failed(node::DiskError::Kind kind) {
    return tl::unexpected{node::DiskError{kind, "a test made the disk fail"}};
  }

  static void apply(const Changes& changes, Values& values) {
    for (const auto& [kind, key, operand] : changes) {
      if (kind == node::Batch::Kind::put) values[key] = operand;
      if (kind == node::Batch::Kind::erase) values.erase(key);
      if (kind == node::Batch::Kind::erase_range)
        values.erase(values.lower_bound(key), values.lower_bound(*operand));
    }
  }

  void keep_unsynced(std::size_t batches) {
    for (std::size_t batch = 0; batch < batches; ++batch) apply(unsynced_[batch], durable_);
    unsynced_.clear();
  }

  mutable std::mutex mutex_;
  std::shared_ptr<Values> values_ = std::make_shared<Values>();
  Values durable_;
  std::vector<Changes> unsynced_;
  std::optional<node::DiskError::Kind> failure_;
  std::uint64_t syncs_ = 0;
};

}  // namespace bloomery::test
