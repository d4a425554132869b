#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace bloomery::node {

// What a volume brings with it.
[[nodiscard]] bool is_foreign(const std::filesystem::directory_entry& entry);

// An open directory, each change to which is synced. Failures throw std::system_error.
class Folder {
 public:
  // Makes the directory, and those above it, if need be.
  explicit Folder(std::filesystem::path path);
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  // False if another holds the lock. It ends with this object, or with the process.
  [[nodiscard]] bool try_lock() const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] bool is_mount_point(const std::string& name) const;

  // Whether this folder is missing or empty, as it is until its volume is mounted.
  [[nodiscard]] bool is_vacant(const std::string& name) const;

  // `name`.damaged, or that and the first number that gives a new name.
  [[nodiscard]] std::string name_aside(const std::string& name) const;

  void require_readable() const;

  // Takes every right from the group and from others, as far as this user may.
  void make_private() const;

  [[nodiscard]] std::string read(const std::string& name, std::size_t max_bytes) const;

  // Not atomic: for that, write another name and rename it.
  void write(const std::string& name, std::string_view bytes) const;
  void rename(const std::string& from, const std::string& to) const;

  // With all that it holds, if it is there.
  void remove(const std::string& name) const;

 private:
  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace bloomery::node
