#include "node/server/scratch_files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "node/storage/disk/disk_space.hpp"

namespace bloomery::node {
namespace {

// Each takes one of vm.max_map_count.
constexpr std::size_t most_scratch_files = 16'384;

// The kernel maps up to 64 KiB around each place that is touched.
constexpr std::size_t most_mapped_places = 64;

// The space is set aside first, since a write to a mapping has no way to report a full disk.
std::byte* map_nameless_file(const std::filesystem::path& folder, std::size_t bytes) {
  const int file = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return nullptr;
  void* const start = posix_fallocate(file, 0, static_cast<off_t>(bytes)) == 0
                          ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                          : MAP_FAILED;
  close(file);
  if (start == MAP_FAILED) return nullptr;
  madvise(start, bytes, MADV_RANDOM);
  return static_cast<std::byte*>(start);
}

}  // namespace

std::byte* ScratchFiles::lend(std::size_t bytes) {
  std::error_code unknown;
  const std::filesystem::space_info disk = std::filesystem::space(folder_, unknown);
  if (disk.available < bytes + DiskSpace{.capacity = disk.capacity}.reserve()) return nullptr;
  const std::scoped_lock lock{mutex_};
  std::byte* const start =
      mappings_.size() < most_scratch_files ? map_nameless_file(folder_, bytes) : nullptr;
  if (start == nullptr) return nullptr;
  mappings_[start] = bytes;
  return start;
}

void ScratchFiles::take_back(std::byte* start) {
  std::unique_lock lock{mutex_};
  const std::size_t bytes = mappings_.extract(start).mapped();
  touched_.erase(start);
  lock.unlock();
  munmap(start, bytes);
}

// A page of a shared mapping keeps its bytes when it is unmapped, and the next use maps it again.
void ScratchFiles::will_touch(std::byte* start, std::size_t places) {
  const std::scoped_lock lock{mutex_};
  if (places_ >= most_mapped_places) {
    for (std::byte* const touched : touched_) madvise(touched, mappings_.at(touched), MADV_DONTNEED);
    touched_.clear();
    places_ = 0;
  }
  touched_.insert(start);
  places_ += places;
}

}  // namespace bloomery::node
