#include "common/cluster/etcd/compactor.hpp"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>
#include <utility>

namespace bloomery::etcd {
namespace {

// 0 if the reply does not say.
std::uint64_t bytes_in_use(const std::string& status) {
  try {
    return std::stoull(nlohmann::json::parse(status).at("dbSizeInUse").get<std::string>());
  } catch (const std::exception&) {
    return 0;
  }
}

}  // namespace

void Compactor::tick() {
  const Instant now = boot_clock().now();
  if (now < next_look_) return;
  next_look_ = now + period_;
  const Revision old = std::exchange(seen_, mirror_.contents().revision);
  if (old == 0 || old >= seen_) return;
  gateway_.post("/v3/maintenance/status", "{}", call_timeout, [this, old](const Result<std::string>& status) {
    if (const std::uint64_t bytes = status ? bytes_in_use(*status) : 0; bytes >= most_bytes_)
      compact(old, bytes);
  });
}

void Compactor::compact(Revision through, std::uint64_t bytes) {
  gateway_.post("/v3/kv/compaction", fmt::format(R"({{"revision":"{}"}})", through), call_timeout,
                [through, bytes](const Result<std::string>& reply) {
                  spdlog::warn(
                      "etcd holds {} bytes; give it --auto-compaction-retention=1h. Compacting it to "
                      "revision {}: {}",
                      bytes, through, reply ? "done" : reply.error().message);
                });
}

}  // namespace bloomery::etcd
