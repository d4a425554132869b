#include "node/storage/overlay.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace bloomery::node {

class Overlay::View : public Snapshot {
 public:
  View(std::mutex& mutex, std::unique_ptr<Snapshot> base, std::shared_ptr<const Changes> changes)
      : mutex_(mutex), base_(std::move(base)), changes_(std::move(changes)) {}

  // Under the lock, as a write that finds the changes unshared alters them in place.
  ~View() override {
    const std::scoped_lock lock{mutex_};
    changes_.reset();
  }
  View(const View&) = delete;
  View& operator=(const View&) = delete;

  Stored<void> skip_scan(std::string_view first, std::string_view end, const Visit& visit,
                         std::string& skip_to) override {
    bool going = true;
    const Visit step = [&](std::string_view key, std::string_view value) {
      return going = visit(key, value);
    };
    const auto& [values, hidden] = *changes_;
    for (std::string at{first}; going && (at = std::max(at, skip_to)) < end;) {
      const auto next = hidden.upper_bound(at);
      if (next == hidden.begin() || std::prev(next)->second <= at) {
        const std::string_view until =
            next == hidden.end() ? end : std::min<std::string_view>(next->first, end);
        if (Stored<void> read = base_ ? base_->skip_scan(at, until, step, skip_to) : Stored<void>{}; !read)
          return read;
        at = until;
        continue;
      }
      const std::string_view until = std::min<std::string_view>(std::prev(next)->second, end);
      for (auto own = values.lower_bound(at); going && own != values.end() && own->first < until; ++own) {
        if (own->first >= skip_to) step(own->first, *own->second);
      }
      at = until;
    }
    return {};
  }

 private:
  std::mutex& mutex_;
  std::unique_ptr<Snapshot> base_;
  std::shared_ptr<const Changes> changes_;
};

void Overlay::Changes::hide(std::string first, std::string end) {
  if (first >= end) return;
  values.erase(values.lower_bound(first), values.lower_bound(end));
  auto next = hidden.upper_bound(first);
  if (next != hidden.begin() && std::prev(next)->second >= first) first = (--next)->first;
  for (; next != hidden.end() && next->first <= end; next = hidden.erase(next))
    end = std::max(end, next->second);
  hidden.emplace(std::move(first), std::move(end));
}

Stored<void> Overlay::write(const Batch& batch) {
  const std::scoped_lock lock{mutex_};
  if (changes_.use_count() > 1) changes_ = std::make_shared<Changes>(*changes_);
  for (const auto& [kind, key, operand] : batch.changes()) {
    changes_->hide(key, kind == Batch::Kind::erase_range ? std::string{operand} : key + '\0');
    if (kind == Batch::Kind::put) changes_->values.emplace(key, std::make_shared<const std::string>(operand));
  }
  return {};
}

std::unique_ptr<Snapshot> Overlay::snapshot() {
  const std::scoped_lock lock{mutex_};
  return std::make_unique<View>(mutex_, base_ != nullptr ? base_->snapshot() : nullptr, changes_);
}

Stored<void> Overlay::write_to(Database& target) const {
  const std::scoped_lock lock{mutex_};
  Batch batch;
  for (const auto& [first, end] : changes_->hidden)
    end == first + '\0' ? batch.erase(first) : batch.erase(first, end);
  for (const auto& [key, value] : changes_->values) batch.put_borrowed(key, *value);
  return batch.changes().empty() ? Stored<void>{} : target.write(batch);
}

}  // namespace bloomery::node
