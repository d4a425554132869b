#include "node/storage/directory/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

namespace bloomery::node {
namespace {

namespace fs = std::filesystem;

void require(bool succeeded) {
  if (!succeeded) throw std::system_error{errno, std::generic_category()};
}

struct Close {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};

std::unique_ptr<std::FILE, Close> open_file(const fs::path& path, const char* mode) {
  std::unique_ptr<std::FILE, Close> file{std::fopen(path.c_str(), mode)};
  require(file != nullptr);
  return file;
}

// A new directory survives a power cut only if its parent was synced.
void make_directories(const fs::path& path) {
  if (fs::exists(path)) return;
  make_directories(path.parent_path());
  fs::create_directory(path);
  require(fsync(fileno(open_file(path.parent_path(), "re").get())) == 0);
}

int open_directory(const fs::path& path) {
  make_directories(fs::absolute(path));
  const int descriptor = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  require(descriptor >= 0);
  return descriptor;
}

// Two levels, which is all that a data directory has.
std::vector<fs::path> own_files(const fs::path& folder, int levels = 2) {
  std::vector<fs::path> paths{folder};
  if (levels == 0 || !fs::is_directory(folder)) return paths;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
    if (!is_foreign(entry)) std::ranges::move(own_files(entry, levels - 1), std::back_inserter(paths));
  }
  return paths;
}

}  // namespace

bool is_foreign(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  return name == "lost+found" || name.starts_with('.');
}

Folder::Folder(fs::path path) : path_(std::move(path)), descriptor_(open_directory(path_)) {}

Folder::~Folder() { close(descriptor_); }

bool Folder::try_lock() const {
  const bool locked = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  require(locked || errno == EWOULDBLOCK);
  return locked;
}

bool Folder::has(const std::string& name) const { return fs::exists(path_ / name); }

bool Folder::is_mount_point(const std::string& name) const {
  struct stat outer{};
  struct stat inner{};
  return fstat(descriptor_, &outer) == 0 && lstat((path_ / name).c_str(), &inner) == 0 &&
         inner.st_dev != outer.st_dev;
}

bool Folder::is_vacant(const std::string& name) const {
  return !has(name) || own_files(path_ / name, 1).size() == 1;
}

std::string Folder::name_aside(const std::string& name) const {
  std::string aside = name + ".damaged";
  for (int number = 2; fs::exists(fs::symlink_status(path_ / aside)); ++number)
    aside = name + ".damaged." + std::to_string(number);
  return aside;
}

void Folder::require_readable() const {
  for (const fs::path& path : own_files(path_)) require(access(path.c_str(), R_OK) == 0 || errno == ENOENT);
}

void Folder::make_private() const {
  for (const fs::path& path : own_files(path_)) {
    std::error_code not_ours;
    fs::permissions(path, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, not_ours);
  }
}

std::string Folder::read(const std::string& name, std::size_t max_bytes) const {
  const auto file = open_file(path_ / name, "re");
  std::string bytes(max_bytes, '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  require(std::ferror(file.get()) == 0);
  return bytes;
}

void Folder::write(const std::string& name, std::string_view bytes) const {
  const auto file = open_file(path_ / name, "we");
  require(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() &&
          std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 && fsync(descriptor_) == 0);
}

void Folder::rename(const std::string& from, const std::string& to) const {
  fs::rename(path_ / from, path_ / to);
  require(fsync(descriptor_) == 0);
}

void Folder::remove(const std::string& name) const {
  fs::remove_all(path_ / name);
  require(fsync(descriptor_) == 0);
}

}  // namespace bloomery::node
