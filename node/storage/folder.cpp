#include "node/storage/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>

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

}  // namespace

Folder::Folder(fs::path path) : path_(std::move(path)), descriptor_(open_directory(path_)) {}

Folder::~Folder() { close(descriptor_); }

bool Folder::try_lock() const {
  const bool locked = flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  require(locked || errno == EWOULDBLOCK);
  return locked;
}

bool Folder::has(const std::string& name) const { return fs::exists(path_ / name); }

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
