#pragma once

#include <cstddef>
#include <cstdint>

#include "common/base/time.hpp"

// Every limit that a user can meet.
namespace bloomery::limits {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;

constexpr std::size_t name_bytes = 256;
constexpr std::size_t key_bytes = 64 * kib;
constexpr std::size_t request_keys = 1'000'000;
constexpr std::size_t request_filters = 10'000;  // of a check, an add or an import for many filters
constexpr std::size_t request_bytes = 64 * mib;
constexpr Duration connection_idle = 60s;
constexpr Duration idempotency_window = 10min;
constexpr Duration import_silence = 10s;     // of its router, after which an import is undone
constexpr Duration rebuild_silence = 10min;  // of its loader, after which a rebuild is abandoned
constexpr Duration load_silence = 2min;    // between chunks, after which a load is undone or a dump forgotten
constexpr std::size_t load_ranges = 1024;  // separate ones that the chunks of a load may cover
constexpr std::size_t shard_loads = 32;    // under way, as its leader looks at each in every turn
constexpr std::size_t router_dumps = 64;   // of several chunks in our own format, at one time

constexpr std::uint64_t capacity = std::uint64_t{1} << 40;
constexpr double min_error_rate = 1e-9;
constexpr double max_error_rate = 0.5;
constexpr std::uint32_t expansion = 32768;
constexpr std::uint32_t partitions = 65536;
constexpr std::uint64_t seed = (std::uint64_t{1} << 53) - 1;
constexpr std::chrono::seconds span = 100 * 365 * 24h;  // of ttl_seconds, idle_seconds and window_seconds

constexpr std::chrono::seconds default_lease = 30s;
constexpr std::chrono::seconds lease = 24h;
constexpr std::size_t partition_claims = 2'000'000;  // as their table is rebuilt in one go
constexpr std::uint64_t claims_memory_share = 32;    // they take at most this part of --max-memory

constexpr std::uint32_t default_page_filters = 100;
constexpr std::uint32_t page_filters = 1000;

constexpr std::size_t records = 256;  // of one kind: templates, or tokens
constexpr std::size_t record_bytes = 4 * kib;
constexpr std::size_t token_prefixes = 64;
constexpr std::size_t token_prefix_bytes = 3 * kib;  // of all together
constexpr std::uint64_t quota_bytes = std::uint64_t{1} << 52;
// A filter of one partition within these is exported or imported in one step, with others.
constexpr std::size_t small_filter_bytes = 256 * kib;
constexpr std::size_t small_file_bytes = small_filter_bytes + 4 * kib;

constexpr std::uint32_t shards = 1024;
constexpr std::uint32_t replicas = 7;
constexpr std::size_t frame_bytes = 64 * mib;

}  // namespace bloomery::limits
