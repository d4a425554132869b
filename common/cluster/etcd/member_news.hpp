#pragma once

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "common/base/quote.hpp"
#include "common/cluster/cluster_view.hpp"
#include "common/metrics/families.hpp"

namespace bloomery::etcd {

// Shows the members that are absent or slow in a process's metrics, and absences in its log.
class MemberNews {
 public:
  void show(const SharedView& view) {
    absent_.set(std::ranges::count(view->members, true, &Member::absent));
    slow_.set(view->slow.size());
    const SharedView before = std::exchange(shown_, view);
    for (const Member& member : view->members) {
      const Member* was = before ? before->member(member.id) : nullptr;
      if (member.absent == (was != nullptr && was->absent)) continue;
      if (member.absent) {
        spdlog::warn("node {} is absent: it was down for --replace-after, so its shards go to other nodes",
                     quote(member.name));
      } else {
        spdlog::info("node {} is back, and takes shards again", quote(member.name));
      }
    }
  }

 private:
  SharedView shown_;
  metrics::Gauge absent_{metrics::absent_nodes};
  metrics::Gauge slow_{metrics::slow_nodes};
};

}  // namespace bloomery::etcd
