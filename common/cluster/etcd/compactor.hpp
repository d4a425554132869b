#pragma once

#include <cstdint>

#include "common/cluster/etcd/mirror.hpp"

namespace bloomery::etcd {

// Marks would in time fill the quota of an etcd that keeps all its history, as it does by default. This
// leaves the history alone, since other programs may share it, until the database has grown to `most_bytes`.
// Then it drops what is older than one `period`.
class Compactor {
 public:
  Compactor(Gateway& gateway, const Mirror& mirror, Duration period, std::uint64_t most_bytes)
      : gateway_(gateway), mirror_(mirror), period_(period), most_bytes_(most_bytes) {}

  void tick();

 private:
  void compact(Revision through, std::uint64_t bytes);

  Gateway& gateway_;
  const Mirror& mirror_;
  Duration period_;
  std::uint64_t most_bytes_;
  Instant next_look_;
  Revision seen_ = 0;  // at the last look
};

}  // namespace bloomery::etcd
