#pragma once

#include "common/cluster/etcd/mirror.hpp"

namespace bloomery::etcd {

// Keeps the cluster's History in etcd up to date: it raises the version once every member speaks a newer one,
// and writes back what etcd has forgotten.
class HistoryRecorder {
 public:
  // `own` is what this process adds, by the credentials that it requires.
  HistoryRecorder(Mirror& mirror, History own) : mirror_(mirror), own_(own) {}

  // Call it on each new view and now and then, once the process has been admitted.
  void advance();

 private:
  Mirror& mirror_;
  History own_;
  bool busy_ = false;
  Instant not_before_;
};

}  // namespace bloomery::etcd
