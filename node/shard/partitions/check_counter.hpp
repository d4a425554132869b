#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "common/base/count_bytes.hpp"
#include "node/shard/partitions/partition.hpp"

namespace bloomery::node {

// Counts the checks of a shard's partitions, and knows whose counts have yet to be saved.
class CheckCounter {
 public:
  using Counts = std::map<PartitionId, CheckCounts>;

  void count(PartitionId id, const Partition& partition, std::span<const filter::Answer> answers) {
    partition.checked +=
        {answers.size(), count_bytes(answers, [](filter::Answer one) { return one == filter::Answer::yes; })};
    if (!std::exchange(partition.checks_unsaved, true)) unsaved_.push_back(id);
  }

  // Takes what was saved for partitions that no checkpoint holds yet, and that the log will make again.
  void expect(Counts saved) { expected_ = std::move(saved); }
  void on_made(PartitionId id, const Partition& partition) {
    if (const auto saved = expected_.extract(id)) partition.checked = saved.mapped();
  }

  void on_evicted(PartitionId id, const Partition& partition) {
    if (partition.checks_unsaved) evicted_.push_back({id, partition.checked});
  }
  [[nodiscard]] std::vector<PartitionChecks> take_evicted() { return std::exchange(evicted_, {}); }

  // It may count some that have left memory since.
  [[nodiscard]] std::size_t unsaved() const { return unsaved_.size(); }

  // Of the `most` that have waited longest, those that are still `resident`.
  [[nodiscard]] std::vector<PartitionChecks> take_unsaved(const std::map<PartitionId, Partition>& resident,
                                                          std::size_t most) {
    std::vector<PartitionChecks> taken;
    for (; most > 0 && !unsaved_.empty(); --most, unsaved_.pop_front()) {
      const auto found = resident.find(unsaved_.front());
      if (found != resident.end() && std::exchange(found->second.checks_unsaved, false))
        taken.push_back({found->first, found->second.checked});
    }
    return taken;
  }

 private:
  std::deque<PartitionId> unsaved_;
  std::vector<PartitionChecks> evicted_;
  Counts expected_;
};

}  // namespace bloomery::node
