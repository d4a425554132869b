#include "cli/server/memory_plan.hpp"

#include <algorithm>

#include "common/base/limits.hpp"

namespace bloomery {
namespace {

using limits::kib;
using limits::mib;

constexpr std::uint64_t program_bytes = 24 * mib;
constexpr std::uint64_t thread_bytes = 2 * mib;  // the buffers that a loop keeps between requests
constexpr std::uint64_t descriptor_bytes = 512;
constexpr std::uint64_t most_connections = 65'536;
constexpr std::uint64_t plain_connection_bytes = 7 * kib;
constexpr std::uint64_t tls_connection_bytes = 32 * kib;
constexpr std::uint64_t planned_shards = 64;

node::Tuning tuning_for(std::uint64_t total, std::uint32_t threads) {
  node::Tuning tuning;
  const std::uint64_t share = total / 32;
  tuning.backlog_bytes = std::min<std::uint64_t>(share, 128 * mib);
  tuning.unapplied_bytes = std::min<std::uint64_t>(tuning.unapplied_bytes, share / 2);
  tuning.replication.window_bytes = std::clamp<std::uint64_t>(
      share / 4 / threads, tuning.replication.append_bytes, tuning.replication.window_bytes);
  tuning.replication.tail_bytes =
      std::min<std::uint64_t>(tuning.replication.tail_bytes, share / planned_shards);

  constexpr std::uint64_t fewest_slices = 8;
  tuning.slice_bytes = std::min<std::uint64_t>(tuning.slice_bytes, share / threads / fewest_slices);
  tuning.replication.chunk_bytes = tuning.slice_bytes;
  tuning.queued_slices = std::min<std::uint64_t>(tuning.queued_slices, share / threads / tuning.slice_bytes);
  return tuning;
}

}  // namespace

MemoryPlan::MemoryPlan(std::uint64_t total, const ProcessOptions& process)
    : request_bytes(std::min<std::uint64_t>(total / 16 * 3, 512 * mib)),
      body_bytes(std::min<std::uint64_t>(total / 16, limits::request_bytes)),
      tuning(tuning_for(total, process.threads)) {
  const std::uint64_t connection_bytes =
      process.security.peers.listening_tls ? tls_connection_bytes : plain_connection_bytes;
  connections = std::min(total / 16 / connection_bytes, most_connections);
  const std::uint64_t descriptors = std::min<std::uint64_t>(total / 64 / descriptor_bytes, 1U << 20U);
  cached_filters = descriptors / process.threads + 1;

  const std::uint64_t memtables = std::min<std::uint64_t>(total / 8, 64 * mib);
  const std::uint64_t slices = process.threads * tuning.queued_slices * tuning.slice_bytes;
  const std::uint64_t others = program_bytes + process.threads * thread_bytes + memtables + slices +
                               request_bytes + connections * connection_bytes +
                               descriptors * descriptor_bytes;
  // The allocator rounds small filters up. The other shares never peak together, which covers that at first.
  const std::uint64_t rest = total - others;
  filter_bytes = rest - (rest - std::min<std::uint64_t>(rest, 1024 * mib)) / 8;
}

}  // namespace bloomery
