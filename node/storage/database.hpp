#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <utility>
#include <vector>

namespace bloomery::node {

struct DiskError {
  enum class Kind : std::uint8_t { no_space, corruption, io };

  Kind kind = Kind::io;
  std::string message;
  bool lasting = false;  // damage that no write replaces: one that comes near it makes the database fail
};

template <class T>
using Stored = tl::expected<T, DiskError>;

[[nodiscard]] inline bool failed_with(const Stored<void>& outcome, DiskError::Kind kind) {
  return !outcome && outcome.error().kind == kind;
}

[[nodiscard]] inline tl::unexpected<DiskError> corruption(std::string what) {
  return tl::unexpected{DiskError{DiskError::Kind::corruption, std::move(what)}};
}

// Changes that take effect in order, and all or none.
class Batch {
 public:
  enum class Kind : std::uint8_t { put, erase, erase_range };
  struct Change {
    Kind kind = Kind::put;
    std::string key;
    std::string_view operand;  // the value, or the end of the range
  };

  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  void put(std::string key, std::string value) { put_borrowed(std::move(key), keep(std::move(value))); }

  // `value` must outlive the batch.
  void put_borrowed(std::string key, std::string_view value) {
    changes_.push_back({Kind::put, std::move(key), value});
  }

  void erase(std::string key) { changes_.push_back({Kind::erase, std::move(key), {}}); }

  // From `first` up to, but not including, `end`.
  void erase(std::string first, std::string end) {
    changes_.push_back({Kind::erase_range, std::move(first), keep(std::move(end))});
  }

  [[nodiscard]] const std::vector<Change>& changes() const { return changes_; }

 private:
  std::string_view keep(std::string bytes) { return kept_.emplace_back(std::move(bytes)); }

  std::vector<Change> changes_;
  std::deque<std::string> kept_;
};

// A database as it was at one moment. It must not outlive the database.
class Snapshot {
 public:
  // Returns whether to go on. The bytes last only for the call.
  using Visit = std::function<bool(std::string_view key, std::string_view value)>;

  virtual ~Snapshot() = default;

  // In key order, from `first` up to, but not including, `end`. A visit may set `skip_to` to a later key, and
  // the values before that are not read.
  [[nodiscard]] virtual Stored<void> skip_scan(std::string_view first, std::string_view end,
                                               const Visit& visit, std::string& skip_to) = 0;

  [[nodiscard]] Stored<void> scan(std::string_view first, std::string_view end, const Visit& visit) {
    std::string never;
    return skip_scan(first, end, visit, never);
  }

  [[nodiscard]] Stored<std::optional<std::string>> get(const std::string& key) {
    std::optional<std::string> found;
    const auto keep = [&found](std::string_view /*key*/, std::string_view value) {
      found = value;
      return false;
    };
    return scan(key, key + '\0', keep).map([&found] { return std::move(found); });
  }
};

// Byte strings under ordered keys. One thread may write while others read.
class Database {
 public:
  virtual ~Database() = default;

  // A crash keeps some prefix of the batches, which includes all before the last sync that succeeded.
  // After no_space, the same call may be made again. After any other error, nothing can be vouched for.
  [[nodiscard]] virtual Stored<void> write(const Batch& batch) = 0;
  [[nodiscard]] virtual Stored<void> sync() = 0;

  [[nodiscard]] virtual std::unique_ptr<Snapshot> snapshot() = 0;

  // One that reads the disk itself, past every cache.
  [[nodiscard]] virtual std::unique_ptr<Snapshot> uncached_snapshot() { return snapshot(); }
};

// Bytes that can be overwritten. A crash may keep any sectors of what was not synced. Failures are as above.
class File {
 public:
  virtual ~File() = default;

  [[nodiscard]] virtual Stored<void> write(std::uint64_t offset, std::string_view bytes) = 0;
  [[nodiscard]] virtual Stored<void> sync() = 0;

  // Fewer bytes only at the end of the file.
  [[nodiscard]] virtual Stored<void> read(std::uint64_t offset, std::size_t bytes, std::string& into) = 0;

  // A hint, so that the disk can work on many reads at once.
  virtual void will_read(std::uint64_t /*offset*/, std::size_t /*bytes*/) {}
};

}  // namespace bloomery::node
