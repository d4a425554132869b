#include "common/filter/include/bloomery/filter_file.hpp"

#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <mutex>
#include <system_error>

#include "common/filter/core/file_version.hpp"
#include "common/filter/library/loaded_file.hpp"

namespace bloomery::filter {
namespace {

// Tells a changed file without reading it. The clock of a file system is coarse, so it also has the last
// bytes, which in an export are the checksum of all the others.
struct FileStamp {
  ino_t inode = 0;
  off_t size = 0;
  std::time_t changed_second = 0;
  std::int64_t changed_nanosecond = 0;
  std::array<char, sizeof(std::uint64_t)> tail{};

  bool operator==(const FileStamp&) const = default;
};

[[noreturn]] void throw_unreadable(const std::filesystem::path& path, const std::string& cause) {
  throw FilterError{FilterError::Code::stream_failed, "cannot read \"" + path.string() + "\": " + cause};
}

// It is taken before `in` is opened, so a file that is replaced in between counts as changed once more.
FileStamp open_stamped(const std::filesystem::path& path, std::ifstream& in) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) throw_unreadable(path, std::generic_category().message(errno));
  if (!S_ISREG(status.st_mode)) throw_unreadable(path, "it is not a regular file");
  in.open(path, std::ios::binary);
  if (!in) throw_unreadable(path, std::generic_category().message(errno));

  FileStamp stamp{status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  in.seekg(-std::ssize(stamp.tail), std::ios::end).read(stamp.tail.data(), std::ssize(stamp.tail));
  in.clear();
  in.seekg(0);
  return stamp;
}

}  // namespace

struct FilterFile::State {
  static constexpr std::size_t cache_line_bytes = 64;

  // Threads take turns at a slot only if there are more of them than slots. One lock or one reference count
  // for all would cost each check more than its lookup.
  struct alignas(cache_line_bytes) Slot {
    std::mutex mutex;
    std::shared_ptr<const LoadedFile> loaded;
  };

  [[nodiscard]] Slot& own_slot() {
    static std::atomic<std::size_t> threads = 0;
    thread_local const std::size_t number = threads++;
    return slots[number % slots.size()];
  }

  [[nodiscard]] std::shared_ptr<const LoadedFile> current() {
    Slot& slot = own_slot();
    const std::scoped_lock lock{slot.mutex};
    return slot.loaded;
  }

  // In all slots at one moment, so that once a thread has had a new answer, no other gets an old one.
  void publish(const std::shared_ptr<const LoadedFile>& loaded) {
    std::vector<std::unique_lock<std::mutex>> locks;
    locks.reserve(slots.size());
    for (Slot& slot : slots) locks.emplace_back(slot.mutex);
    for (Slot& slot : slots) slot.loaded = loaded;
  }

  std::array<Slot, 32> slots;
  std::filesystem::path path;
  std::mutex reopening;
  FileStamp stamp;  // of the file in use; guarded by `reopening`
  FileFormat format{};
};

FilterFile::FilterFile(const std::filesystem::path& path, FileFormat format)
    : state_{std::make_unique<State>()} {
  // A daemon may change its working directory.
  std::error_code error;
  state_->path = std::filesystem::absolute(path, error);
  if (error) throw_unreadable(path, error.message());
  state_->format = format;
  reopen();
}

FilterFile::FilterFile(FilterFile&& other) noexcept = default;
FilterFile& FilterFile::operator=(FilterFile&& other) noexcept = default;
FilterFile::~FilterFile() = default;

bool FilterFile::reopen() {
  const std::scoped_lock lock{state_->reopening};
  // Kept to the end, so that the old filter is not freed while readers wait for their slots.
  const std::shared_ptr<const LoadedFile> old = state_->current();
  std::ifstream in;
  const FileStamp stamp = open_stamped(state_->path, in);
  if (old && stamp == state_->stamp && file_time_now() < old->ages_at) return false;

  std::shared_ptr<const LoadedFile> loaded;
  try {
    loaded = std::make_shared<const LoadedFile>(LoadedFile::read(in, state_->format));
  } catch (const FilterError& error) {
    throw FilterError{error.code(), '"' + state_->path.string() + "\": " + error.what()};
  }
  state_->publish(loaded);
  state_->stamp = stamp;
  return !old || old->version != loaded->version;
}

bool FilterFile::check(std::string_view key) const {
  State::Slot& slot = state_->own_slot();
  const std::scoped_lock lock{slot.mutex};
  return slot.loaded->filter.check(key);
}

std::vector<bool> FilterFile::check(std::span<const std::string_view> keys) const {
  return state_->current()->filter.check(keys);
}

std::shared_ptr<const Filter> FilterFile::snapshot() const {
  const std::shared_ptr<const LoadedFile> loaded = state_->current();
  return {loaded, &loaded->filter};
}

std::string FilterFile::version() const { return version_text(state_->current()->version); }

}  // namespace bloomery::filter
