#include "cli/client/files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "common/base/limits.hpp"

namespace bloomery {
namespace {

tl::unexpected<Error> cannot(std::string_view verb, const std::filesystem::path& path) {
  const std::string cause = std::generic_category().message(errno);
  return fail(ErrorCode::invalid_request, "cannot {} {:?}: {}", verb, path.string(), cause);
}

bool sync_folder_of(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, CloseFile> folder{
      std::fopen(std::filesystem::absolute(path).parent_path().c_str(), "re")};
  return folder && fsync(fileno(folder.get())) == 0;
}

}  // namespace

void CloseFile::operator()(std::FILE* file) const {
  if (file != stdin && file != stdout) static_cast<void>(std::fclose(file));
}

Result<InputFile> InputFile::open(const std::filesystem::path& path) {
  InputFile input;
  input.path_ = path;
  input.buffer_.resize(256 * limits::kib);
  input.file_.reset(path == "-" ? stdin : std::fopen(path.c_str(), "re"));
  if (!input.file_) return cannot("read", path);
  return input;
}

Result<std::string_view> InputFile::read() {
  const ssize_t size = TEMP_FAILURE_RETRY(::read(fileno(file_.get()), buffer_.data(), buffer_.size()));
  if (size < 0) return cannot("read", path_);
  return std::string_view{buffer_.data(), static_cast<std::size_t>(size)};
}

std::optional<std::uint64_t> InputFile::size() const {
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return static_cast<std::uint64_t>(status.st_size);
}

OutputFile::~OutputFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
}

Result<void> OutputFile::open(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  path_ = path;
  if (path == "-") {
    if (isatty(STDOUT_FILENO) != 0) {
      return fail(ErrorCode::invalid_request, "stdout is a terminal; redirect it, or name a file");
    }
    file_.reset(stdout);
  } else if (fs::exists(path) && !fs::is_regular_file(path)) {
    file_.reset(std::fopen(path.c_str(), "we"));
  } else {
    // A link is followed, not replaced.
    if (fs::exists(path)) path_ = fs::canonical(path);
    const std::string partial = fmt::format("{}.{}.partial", path_.string(), getpid());
    file_.reset(std::fopen(partial.c_str(), "wxe"));
    if (file_) partial_ = partial;
  }
  if (!file_) return cannot("write", path);
  return {};
}

Result<void> OutputFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) return cannot("write", path_);
  return {};
}

Result<void> OutputFile::commit() {
  if (std::fflush(file_.get()) != 0) return cannot("write", path_);
  if (partial_.empty()) return {};
  if (fsync(fileno(file_.get())) != 0 || std::rename(partial_.c_str(), path_.c_str()) != 0 ||
      !sync_folder_of(path_)) {
    return cannot("write", path_);
  }
  partial_.clear();
  return {};
}

}  // namespace bloomery
