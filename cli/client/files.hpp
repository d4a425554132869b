#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/time.hpp"

// The files of client commands. The path `-` is stdin or stdout.
namespace bloomery {

struct CloseFile {
  void operator()(std::FILE* file) const;
};

class InputFile {
 public:
  static Result<InputFile> open(const std::filesystem::path& path);

  // Takes over an open file, which errors call `name`.
  InputFile(std::filesystem::path name, std::unique_ptr<std::FILE, CloseFile> file);

  // Waits for some bytes, and gives none at the end. Short of `enough`, it takes more while they are there.
  // They last until the next call.
  Result<std::string_view> read(std::size_t enough = 1);

  // Whether read() would not wait. Waits up to `patience` for that, or until a signal comes.
  [[nodiscard]] bool is_ready(Duration patience = {}) const;

  // In a regular file.
  Result<void> step_back(std::uint64_t bytes);

  // Of a regular file.
  [[nodiscard]] std::optional<std::uint64_t> size() const;

 private:
  std::filesystem::path path_;
  std::unique_ptr<std::FILE, CloseFile> file_;
  std::string buffer_;
  bool ended_ = false;  // a terminal says so only once
};

// Writes to stdout or stderr, and flushes.
Result<void> write_out(std::FILE* out, std::string_view text);

// Of the bytes that were written to a pipe, also after its reader has left. 0 for any other file.
[[nodiscard]] std::size_t unread_bytes(int descriptor);
[[nodiscard]] bool is_pipe(int descriptor);

// Makes the folder if it is missing, so that it outlasts a power cut. Only its owner may enter a new one.
Result<void> make_private_folder(const std::filesystem::path& path);

// Gets its name only from commit(), whole and synced. Till then it is NAME.RANDOM.partial, and is removed
// with this object, or by a signal that ends the process. Only its owner may read it. A pipe or a device is
// written to directly.
class OutputFile {
 public:
  OutputFile() = default;
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  Result<void> open(const std::filesystem::path& path, bool overwrite = false);

  // To overwrite, with the mode of the file that is there, and its owner and group where that is allowed.
  Result<void> open_in_place_of(const std::filesystem::path& path);

  Result<void> write(std::string_view bytes);
  Result<void> commit();

 private:
  [[nodiscard]] Result<void> check_name_is_free() const;

  std::filesystem::path path_;
  std::string partial_;
  bool overwrite_ = false;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace bloomery
