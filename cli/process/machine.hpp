#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

// What this process may use. Limits come from cgroups of version 1 or 2, its own and all above it, whose
// files are looked for under `root`.
namespace bloomery {

// By its affinity and its quota, rounded up.
std::uint32_t usable_cpus(const std::filesystem::path& root = "/");

// The least of the machine's, a cgroup's memory.max and memory.high, and the process's own limits.
std::uint64_t usable_memory_bytes(const std::filesystem::path& root = "/");

// Each connection and each of RocksDB's files takes one, and the usual soft limit is 1024.
void allow_all_descriptors();

std::string host_name();

}  // namespace bloomery
