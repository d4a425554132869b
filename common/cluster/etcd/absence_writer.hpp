#pragma once

#include <optional>

#include "common/cluster/absence.hpp"
#include "common/cluster/etcd/presence.hpp"

namespace bloomery::etcd {

// Shows a node's AbsenceWatch the views that are current, and records in etcd what it decides (R29).
class AbsenceWriter {
 public:
  AbsenceWriter(Mirror& mirror, const Presence& presence, std::optional<Duration> replace_after)
      : mirror_(mirror), presence_(presence), watch_(replace_after) {}

  void tick();

 private:
  Mirror& mirror_;
  const Presence& presence_;
  AbsenceWatch watch_;
  bool busy_ = false;
  Instant not_before_;
};

}  // namespace bloomery::etcd
