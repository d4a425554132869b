#include "tests/simulation/table_model.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tests/simulation/world.hpp"

namespace bloomery::sim {

using filter::Answer;

bool TableModel::Write::complete() const { return std::ranges::count(settled, Answer::unsettled) == 0; }

TableModel::TableModel(std::string name, Key keys, bool counts)
    : name_(std::move(name)), counts_(counts), ledger_(keys) {}

TableModel::Write TableModel::begin_write(bool removes, Keys keys) {
  for (const Key key : keys) {
    KeyLedger& entry = ledger_[key];
    ++(removes ? entry.removes_begun : entry.adds_begun);
    ++(removes ? entry.doubtful_removes : entry.doubtful_adds);
    entry.busy = true;
  }
  ++writes_;
  doubts_ += std::ssize(keys);
  std::vector settled(keys.size(), Answer::unsettled);
  return {removes, std::move(keys), std::move(settled)};
}

void TableModel::on_written(Write& write, const KeyResult& result) {
  const std::string_view request = write.removes ? "a remove" : "an add";
  std::vector<std::size_t> fresh;
  for (std::size_t place = 0; place < result.answers.size(); ++place) {
    const Answer answer = result.answers[place];
    if (answer == Answer::unsettled) continue;
    const Key key = write.keys[place];
    if (const Answer first = std::exchange(write.settled[place], answer); first != Answer::unsettled) {
      require(first == answer, "the repeat of {} got another answer for key {} of {}", request, key, name_);
      continue;
    }
    --(write.removes ? ledger_[key].doubtful_removes : ledger_[key].doubtful_adds);
    --doubts_;
    fresh.push_back(place);
  }
  require(result.error || write.complete(), "{} to {} left a key unsettled, with no error", request, name_);
  for (const std::size_t place : fresh) {
    const Key key = write.keys[place];
    expect(key, range_now(key), (write.settled[place] == Answer::yes) == write.removes, request);
    write.removes ? erase(key) : insert(key);
  }
}

void TableModel::end_write(const Write& write) {
  for (const Key key : write.keys) ledger_[key].busy = false;
}

// An origin leaves out the writes begun so far, so that range_during() widens it by only the later ones.
TableModel::Read TableModel::begin_read(Keys keys) const {
  Read read{.keys = std::move(keys), .writes_before = writes_, .had_doubts = doubts_ > 0};
  for (const Key key : read.keys) {
    const Range now = range_now(key);
    read.origins.push_back({now.least + ledger_[key].removes_begun, now.most - ledger_[key].adds_begun});
  }
  return read;
}

TableModel::Read TableModel::begin_read_of_all() const {
  Keys keys(ledger_.size());
  std::iota(keys.begin(), keys.end(), 0);
  return begin_read(std::move(keys));
}

void TableModel::on_checked(const Read& read, std::span<const Answer> answers) const {
  require(answers.size() == read.keys.size(), "a check of {} left out some keys", name_);
  for (std::size_t place = 0; place < answers.size(); ++place) {
    expect(read.keys[place], range_during(read, place), answers[place] == Answer::yes, "a check");
  }
}

void TableModel::on_counted(const Read& read, std::span<const std::uint32_t> counts) const {
  require(counts.size() == read.keys.size(), "a count of {} left out some keys", name_);
  for (std::size_t place = 0; place < counts.size(); ++place) {
    const auto [least, most] = range_during(read, place);
    require(least <= counts[place] && counts[place] <= most, "{} counts key {} {} times, not {} to {}", name_,
            read.keys[place], counts[place], least, most);
  }
}

void TableModel::on_described(const Read& all, std::uint64_t count) const {
  Range sum;
  for (std::size_t place = 0; place < all.keys.size(); ++place) {
    const Range range = range_during(all, place);
    sum = {sum.least + range.least, sum.most + range.most};
  }
  require(std::cmp_less_equal(sum.least, count) && std::cmp_less_equal(count, sum.most),
          "{} is described with a count of {}, not {} to {}", name_, count, sum.least, sum.most);
}

void TableModel::absorb(const TableModel& source, const Read& all, Range times) {
  for (const Key key : all.keys) {
    const Range theirs = source.range_during(all, key);
    const Range gain{theirs.least * times.least, theirs.most * times.most};
    for (std::int64_t time = 0; time < gain.least; ++time) insert(key);
    ledger_[key].doubtful_adds += gain.most - gain.least;
    doubts_ += gain.most - gain.least;
  }
}

TableModel::Range TableModel::clamped(Range range) const {
  return {std::max<std::int64_t>(range.least, 0),
          counts_ ? range.most : std::min<std::int64_t>(range.most, 1)};
}

TableModel::Range TableModel::range_now(Key key) const {
  const auto count = static_cast<std::int64_t>(held_.count(key));
  return clamped({count - ledger_[key].doubtful_removes, count + ledger_[key].doubtful_adds});
}

TableModel::Range TableModel::range_during(const Read& read, std::size_t place) const {
  const KeyLedger& entry = ledger_[read.keys[place]];
  const Range& origin = read.origins[place];
  return clamped({origin.least - entry.removes_begun, origin.most + entry.adds_begun});
}

void TableModel::expect(Key key, Range range, bool present, std::string_view request) const {
  require(present || range.least == 0, "an acknowledged key is absent: {} of {}, to {}", key, name_, request);
  require(!present || range.most > 0, "a key that was removed or never added is present: {} of {}, to {}",
          key, name_, request);
}

void TableModel::insert(Key key) {
  const bool fresh = !holds(key);
  if (fresh) ++distinct_;
  if (fresh || counts_) held_.insert(key);
}

void TableModel::erase(Key key) {
  const auto found = held_.find(key);
  if (found == held_.end()) return;
  held_.erase(found);
  if (!holds(key)) --distinct_;
}

}  // namespace bloomery::sim
