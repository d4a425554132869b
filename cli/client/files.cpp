#include "cli/client/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "cli/client/signals.hpp"
#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"

namespace bloomery {
namespace {

tl::unexpected<Error> cannot(std::string_view verb, const std::filesystem::path& path) {
  const std::string cause = std::generic_category().message(errno);
  return fail(ErrorCode::invalid_request, "cannot {} {}: {}", verb, quote(path.string()), cause);
}

bool sync_folder_of(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, CloseFile> folder{
      std::fopen(std::filesystem::absolute(path).parent_path().c_str(), "re")};
  return folder && fsync(fileno(folder.get())) == 0;
}

// At most a backup's manifest and pack, and the export under way.
std::array<std::atomic<const char*>, 3> partial_files;  // NOLINT(*-non-const-global-variables): for a signal

void remove_partial_files(int number) {
  for (const std::atomic<const char*>& slot : partial_files) {
    if (const char* path = slot.load()) unlink(path);
  }
  end_by_signal(number);
}

void remove_on_signal(const char* path) {
  for (const int number : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
    // As under nohup.
    if (std::signal(number, remove_partial_files) == SIG_IGN) static_cast<void>(std::signal(number, SIG_IGN));
  }
  auto* slot = std::find(partial_files.begin(), partial_files.end(), nullptr);
  INVARIANT(slot != partial_files.end());
  *slot = path;
}

void keep_on_signal(const char* path) {
  for (std::atomic<const char*>& slot : partial_files) {
    if (slot == path) slot = nullptr;
  }
}

}  // namespace

void CloseFile::operator()(std::FILE* file) const {
  if (file != stdin && file != stdout) static_cast<void>(std::fclose(file));
}

Result<InputFile> InputFile::open(const std::filesystem::path& path) {
  std::unique_ptr<std::FILE, CloseFile> file{path == "-" ? stdin : std::fopen(path.c_str(), "re")};
  if (!file) return cannot("read", path);
  return InputFile{path, std::move(file)};
}

InputFile::InputFile(std::filesystem::path name, std::unique_ptr<std::FILE, CloseFile> file)
    : path_(std::move(name)), file_(std::move(file)), buffer_(256 * limits::kib, '\0') {}

Result<std::string_view> InputFile::read(std::size_t enough) {
  std::size_t filled = 0;
  while (!ended_ && filled < std::min(enough, buffer_.size()) && (filled == 0 || is_ready())) {
    const ssize_t size =
        TEMP_FAILURE_RETRY(::read(fileno(file_.get()), buffer_.data() + filled, buffer_.size() - filled));
    if (size < 0) return cannot("read", path_);
    filled += static_cast<std::size_t>(size);
    ended_ = size == 0;
  }
  return std::string_view{buffer_.data(), filled};
}

bool InputFile::is_ready(Duration patience) const {
  pollfd interest{.fd = fileno(file_.get()), .events = POLLIN};
  return ended_ || poll(&interest, 1, static_cast<int>(patience / 1ms)) > 0;
}

Result<void> InputFile::step_back(std::uint64_t bytes) {
  if (lseek(fileno(file_.get()), -static_cast<off_t>(bytes), SEEK_CUR) < 0) return cannot("read", path_);
  ended_ = false;
  return {};
}

std::optional<std::uint64_t> InputFile::size() const {
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return static_cast<std::uint64_t>(status.st_size);
}

Result<void> write_out(std::FILE* out, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), out) == text.size() && std::fflush(out) == 0) return {};
  return fail(ErrorCode::invalid_request, "cannot write the output: {}",
              std::generic_category().message(errno));
}

std::size_t unread_bytes(int descriptor) {
  int bytes = 0;
  return is_pipe(descriptor) && ioctl(descriptor, FIONREAD, &bytes) == 0 ? static_cast<std::size_t>(bytes)
                                                                         : 0;
}

bool is_pipe(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode);
}

Result<void> make_private_folder(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  fs::path folder;
  const fs::path whole = path.has_filename() ? path : path.parent_path();
  for (const fs::path& part : whole) {
    folder /= part;
    if (fs::is_directory(folder, unknown)) continue;
    const bool made = mkdir(folder.c_str(), folder == whole ? S_IRWXU : ACCESSPERMS) == 0;
    // Another command may be making the same parent.
    const bool there = made || (errno == EEXIST && fs::is_directory(folder, unknown));
    if (!there || !sync_folder_of(folder)) return cannot("make", folder);
  }
  return {};
}

OutputFile::~OutputFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
  keep_on_signal(partial_.c_str());
}

Result<void> OutputFile::open(const std::filesystem::path& path, bool overwrite) {
  namespace fs = std::filesystem;
  path_ = path;
  overwrite_ = overwrite;
  if (path == "-") {
    if (isatty(STDOUT_FILENO) != 0) {
      return fail(ErrorCode::invalid_request, "stdout is a terminal; redirect it, or name a file");
    }
    file_.reset(stdout);
  } else if (fs::exists(path) && !fs::is_regular_file(path)) {
    file_.reset(std::fopen(path.c_str(), "we"));
  } else {
    if (Result<void> vacant = check_name_is_free(); !vacant) return vacant;
    // A link is followed, not replaced.
    if (fs::exists(path)) path_ = fs::canonical(path);
    constexpr std::string_view suffix = ".partial";
    partial_ = fmt::format("{}.XXXXXX{}", path_.string(), suffix);
    remove_on_signal(partial_.c_str());
    const int descriptor = mkostemps(partial_.data(), static_cast<int>(suffix.size()), O_CLOEXEC);
    if (descriptor >= 0) file_.reset(fdopen(descriptor, "w"));
  }
  if (file_) return {};
  // The name may be another's.
  keep_on_signal(partial_.c_str());
  partial_.clear();
  return cannot("write", path);
}

Result<void> OutputFile::open_in_place_of(const std::filesystem::path& path) {
  struct stat old{};
  Result<void> opened = open(path, true);
  if (!opened || partial_.empty() || stat(path_.c_str(), &old) != 0) return opened;
  const int file = fileno(file_.get());
  const bool same_group =
      fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, static_cast<uid_t>(-1), old.st_gid) == 0;
  // What one group was allowed must not pass to another.
  const mode_t kept = same_group ? ACCESSPERMS : S_IRWXU | S_IRWXO;
  if (fchmod(file, old.st_mode & kept) != 0) return cannot("write", path);
  return {};
}

Result<void> OutputFile::check_name_is_free() const {
  if (overwrite_ || !std::filesystem::exists(path_)) return {};
  return fail(ErrorCode::invalid_request, "the file {} exists; --overwrite replaces it",
              quote(path_.string()));
}

Result<void> OutputFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) return cannot("write", path_);
  return {};
}

Result<void> OutputFile::commit() {
  if (std::fflush(file_.get()) != 0) return cannot("write", path_);
  if (partial_.empty()) return {};
  if (fsync(fileno(file_.get())) != 0) return cannot("write", path_);
  if (Result<void> vacant = check_name_is_free(); !vacant) return vacant;
  if (std::rename(partial_.c_str(), path_.c_str()) != 0 || !sync_folder_of(path_))
    return cannot("write", path_);
  keep_on_signal(partial_.c_str());
  partial_.clear();
  return {};
}

}  // namespace bloomery
