#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "tests/router/service/requests.hpp"

namespace bloomery::sim {

// How often one set or counting filter holds each key. Writes of one key never overlap, so the answered ones
// give an exact multiset. One that has no answer yet, or never gets one, may take effect at any time, and
// widens its key's range by one. Throws a Violation for an answer outside the range.
class TableModel {
 public:
  using Key = std::uint32_t;
  using Keys = std::vector<Key>;

  struct Range {
    std::int64_t least = 0;
    std::int64_t most = 0;
  };

  struct Write {
    bool removes = false;
    Keys keys;
    std::vector<filter::Answer> settled;  // by any attempt

    [[nodiscard]] bool complete() const;
  };

  // Some keys, from the moment at which a request began to read them.
  struct Read {
    Keys keys;
    std::vector<Range> origins;
    std::uint64_t writes_before = 0;
    bool had_doubts = false;
  };

  TableModel(std::string name, Key keys, bool counts);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool holds(Key key) const { return held_.contains(key); }
  [[nodiscard]] std::size_t distinct() const { return distinct_; }
  [[nodiscard]] bool busy(Key key) const { return ledger_[key].busy; }

  // Its keys are busy until end_write(). After that only a complete write may be sent again.
  [[nodiscard]] Write begin_write(bool removes, Keys keys);
  void on_written(Write& write, const KeyResult& result);
  void end_write(const Write& write);

  [[nodiscard]] Read begin_read(Keys keys) const;
  [[nodiscard]] Read begin_read_of_all() const;
  void on_checked(const Read& read, std::span<const filter::Answer> answers) const;
  void on_counted(const Read& read, std::span<const std::uint32_t> counts) const;
  void on_described(const Read& all, std::uint64_t count) const;

  // Whether the filter cannot have changed since `read` began.
  [[nodiscard]] bool still_since(const Read& read) const {
    return !read.had_doubts && read.writes_before == writes_;
  }

  // Takes in what `all` has read of `source`, within a range of times. Nothing else may be under way here.
  void absorb(const TableModel& source, const Read& all, Range times);

 private:
  struct KeyLedger {
    std::int64_t adds_begun = 0;
    std::int64_t removes_begun = 0;
    std::int64_t doubtful_adds = 0;
    std::int64_t doubtful_removes = 0;
    bool busy = false;
  };

  [[nodiscard]] Range clamped(Range range) const;
  [[nodiscard]] Range range_now(Key key) const;
  [[nodiscard]] Range range_during(const Read& read, std::size_t place) const;
  void expect(Key key, Range range, bool present, std::string_view request) const;
  void insert(Key key);
  void erase(Key key);

  std::string name_;
  bool counts_;
  std::unordered_multiset<Key> held_;
  std::size_t distinct_ = 0;
  std::vector<KeyLedger> ledger_;
  std::uint64_t writes_ = 0;
  std::int64_t doubts_ = 0;
};

}  // namespace bloomery::sim
