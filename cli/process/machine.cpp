#include "cli/process/machine.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <vector>

namespace bloomery {
namespace {

namespace fs = std::filesystem;

// A container may see its own cgroup at the top of the mount and none of the folders below; their files
// then read as no limit.
std::vector<fs::path> cgroup_folders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream lines{root / "proc/self/cgroup"};
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    folders.push_back(root / "sys/fs/cgroup" / controllers);
    for (const fs::path& step : fs::path{group}.relative_path()) folders.push_back(folders.back() / step);
  }
  return folders;
}

// "max", -1 and a missing file all leave the number at or below 0.
std::array<std::int64_t, 2> numbers_in(const fs::path& file) {
  std::array<std::int64_t, 2> numbers{};
  std::ifstream{file} >> numbers[0] >> numbers[1];
  return numbers;
}

}  // namespace

std::uint32_t usable_cpus(const fs::path& root) {
  cpu_set_t allowed;
  std::int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
  const auto limit = [&](std::int64_t quota, std::int64_t period) {
    if (quota > 0 && period > 0) cpus = std::min(cpus, 1 + ((quota - 1) / period));
  };
  for (const fs::path& folder : cgroup_folders(root)) {
    const auto [quota, period] = numbers_in(folder / "cpu.max");
    limit(quota, period);
    limit(numbers_in(folder / "cpu.cfs_quota_us")[0], numbers_in(folder / "cpu.cfs_period_us")[0]);
  }
  return static_cast<std::uint32_t>(cpus);
}

std::uint64_t usable_memory_bytes(const fs::path& root) {
  std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const fs::path& folder : cgroup_folders(root)) {
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      if (const std::int64_t limit = numbers_in(folder / file)[0]; limit > 0) bytes = std::min(bytes, limit);
    }
  }
  auto usable = static_cast<std::uint64_t>(bytes);
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      usable = std::min<std::uint64_t>(usable, limit.rlim_cur);
  }
  return usable;
}

void allow_all_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

}  // namespace bloomery
