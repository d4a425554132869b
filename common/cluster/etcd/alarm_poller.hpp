#pragma once

#include <string>
#include <vector>

#include "common/cluster/etcd/gateway.hpp"

namespace bloomery::etcd {

// Asks for etcd's alarms every few seconds, and logs their changes. Reads and keepalives do not betray them.
class AlarmPoller {
 public:
  explicit AlarmPoller(Gateway& gateway) : gateway_(gateway) {}

  void tick();

  // As of the last answer.
  [[nodiscard]] const std::vector<std::string>& alarms() const { return alarms_; }

 private:
  Gateway& gateway_;
  std::vector<std::string> alarms_;
  Instant next_poll_;
};

}  // namespace bloomery::etcd
