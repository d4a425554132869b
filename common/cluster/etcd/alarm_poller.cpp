#include "common/cluster/etcd/alarm_poller.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "common/cluster/etcd/messages.hpp"
#include "common/cluster/store_status.hpp"

namespace bloomery::etcd {

void AlarmPoller::tick() {
  constexpr Duration period = 2s;
  const Instant now = boot_clock().now();
  if (now < next_poll_) return;
  next_poll_ = now + period;
  gateway_.post("/v3/maintenance/alarm", R"({"action":"GET"})", period,
                [this](const Result<std::string>& body) {
                  Result<std::vector<std::string>> alarms = body.and_then(parse_alarm_reply);
                  if (!alarms || *alarms == alarms_) return;
                  alarms_ = *std::move(alarms);
                  for (const std::string& alarm : alarms_) spdlog::error("{}", describe_alarm(alarm));
                  if (alarms_.empty()) spdlog::info("etcd's alarms are over");
                });
}

}  // namespace bloomery::etcd
