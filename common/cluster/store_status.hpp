#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/quote.hpp"
#include "common/base/time.hpp"

namespace bloomery {

// How one process's contact with etcd stands.
struct StoreStatus {
  std::optional<Instant> heard_at;  // when it last read the cluster's keys
  std::string trouble;              // why the latest attempt failed; empty if it did not
  std::vector<std::string> alarms;  // by etcd's names, such as NOSPACE
};

constexpr std::string_view cure_for_no_space =
    "run `etcdctl compact REVISION`, `etcdctl defrag --cluster` and `etcdctl alarm disarm`";

[[nodiscard]] inline std::string describe_alarm(const std::string& alarm) {
  if (alarm != "NOSPACE") return fmt::format("etcd has raised the alarm {}; see etcd's log", quote(alarm));
  return fmt::format("etcd is full (alarm NOSPACE), so no shard can fail over; {}", cure_for_no_space);
}

}  // namespace bloomery
