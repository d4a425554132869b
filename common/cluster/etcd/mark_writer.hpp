#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "common/cluster/etcd/mirror.hpp"

namespace bloomery::etcd {

// Keeps etcd's marks at least as high as a node's (R17), also after etcd has lost them. A node that seldom
// writes has each mark stored at once, and a busy one once a second.
class MarkWriter {
 public:
  explicit MarkWriter(Mirror& mirror) : mirror_(mirror) {}

  void raise(NodeId self, const Marks& marks);
  void tick();

  // Makes a last attempt, of a second at most. It waits for a write that is under way, which could otherwise
  // land later and lower the marks.
  void flush(const std::function<void()>& done);

 private:
  [[nodiscard]] std::optional<Transaction> plan() const;

  Mirror& mirror_;
  NodeId self_ = 0;
  Marks wanted_;
  std::optional<std::pair<SharedView, Revision>>
      stored_in_;  // so there is nothing to write until that changes
  bool busy_ = false;
  bool failing_ = false;
  std::function<void()> flush_waiting_;
  Instant not_before_;
  Instant paid_until_;  // each write costs a period, and idle time pays for a burst
};

}  // namespace bloomery::etcd
