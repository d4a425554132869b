#pragma once

#include <spdlog/spdlog.h>

#include <string>
#include <utility>
#include <vector>

#include "common/cluster/etcd/mirror.hpp"

namespace bloomery::etcd {

// Looks after etcd itself. Call its functions often: each keeps to its own period.
class Maintenance {
 public:
  explicit Maintenance(Gateway& gateway) : gateway_(gateway) {}

  // Logs the changes of etcd's alarms. Reads and keepalives do not betray them.
  void poll_alarms() {
    constexpr Duration period = 2s;
    const Instant now = boot_clock().now();
    if (now < next_poll_) return;
    next_poll_ = now + period;
    gateway_.post("/v3/maintenance/alarm", R"({"action":"GET"})", period, [this](const auto& body) {
      Result<std::vector<std::string>> alarms = body.and_then(parse_alarm_reply);
      if (!alarms || *alarms == alarms_) return;
      alarms_ = *std::move(alarms);
      for (const std::string& alarm : alarms_) spdlog::error("{}", describe_alarm(alarm));
      if (alarms_.empty()) spdlog::info("etcd's alarms are over");
    });
  }

  // As of the last answer.
  [[nodiscard]] const std::vector<std::string>& alarms() const { return alarms_; }

  // Marks would in time fill the quota of an etcd that keeps all its history, as it does by default. This
  // leaves the history alone, since other programs may share it, until the database has grown to
  // `most_bytes`. Then it drops what is older than one `period`.
  void compact_if_large(Revision current, Duration period, std::uint64_t most_bytes) {
    const Instant now = boot_clock().now();
    if (now < next_look_) return;
    next_look_ = now + period;
    const Revision old = std::exchange(seen_, current);
    if (old == 0 || old >= current) return;
    gateway_.post("/v3/maintenance/status", "{}", call_timeout, [this, old, most_bytes](const auto& body) {
      const std::uint64_t bytes = body.and_then(parse_status_reply).value_or(0);
      if (bytes >= most_bytes) compact(old, bytes);
    });
  }

 private:
  void compact(Revision through, std::uint64_t bytes) {
    const auto report = [through, bytes](const Result<std::string>& reply) {
      spdlog::warn(
          "etcd holds {} bytes; give it --auto-compaction-retention=1h. Compacting it to revision {}: {}",
          bytes, through, reply ? "done" : reply.error().message);
    };
    gateway_.post("/v3/kv/compaction", fmt::format(R"({{"revision":"{}"}})", through), call_timeout, report);
  }

  Gateway& gateway_;
  std::vector<std::string> alarms_;
  Instant next_poll_;
  Instant next_look_;
  Revision seen_ = 0;  // at the last look
};

}  // namespace bloomery::etcd
