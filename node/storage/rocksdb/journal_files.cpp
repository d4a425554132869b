#include "node/storage/rocksdb/journal_files.hpp"

#include <fcntl.h>
#include <rocksdb/env.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <system_error>
#include <utility>

#include "common/base/random.hpp"
#include "node/storage/directory/directory_layout.hpp"
#include "node/storage/rocksdb/rocks_status.hpp"

namespace bloomery::node {
namespace {

// Through RocksDB's file system, so that one test double can fail both.
class EnvFile : public File {
 public:
  explicit EnvFile(std::unique_ptr<rocksdb::RandomRWFile> file) : file_(std::move(file)) {}

  Stored<void> write(std::uint64_t offset, std::string_view bytes) override {
    return check(file_->Write(offset, bytes));
  }

  Stored<void> sync() override { return check(file_->Sync()); }

  Stored<void> read(std::uint64_t offset, std::size_t bytes, std::string& into) override {
    into.resize(bytes);
    rocksdb::Slice got;
    return check(file_->Read(offset, bytes, &got, into.data())).map([&] { into.resize(got.size()); });
  }

 private:
  std::unique_ptr<rocksdb::RandomRWFile> file_;
};

DiskError system_error(const std::filesystem::path& path, int code) {
  return {code == ENOSPC || code == EDQUOT ? DiskError::Kind::no_space : DiskError::Kind::io,
          fmt::format("{}: {}", path.string(), std::generic_category().message(code))};
}

// Writes whole blocks past the system's cache, where the file system allows it. Entries are seldom read
// again, and a sync then costs a fifth less, or less than half in a segment that is new.
class DirectFile final : public EnvFile {
 public:
  DirectFile(std::unique_ptr<rocksdb::RandomRWFile> file, std::filesystem::path path)
      : EnvFile(std::move(file)), path_(std::move(path)) {}
  ~DirectFile() override {
    if (direct_ >= 0) close(direct_);
    if (cached_ >= 0) close(cached_);
  }
  DirectFile(const DirectFile&) = delete;
  DirectFile& operator=(const DirectFile&) = delete;

  Stored<void> write(std::uint64_t offset, std::string_view bytes) override {
    if ((offset | bytes.size() | reinterpret_cast<std::uintptr_t>(bytes.data())) % Journal::block_bytes != 0)
      return EnvFile::write(offset, bytes);
    if (!std::exchange(tried_, true)) direct_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_DIRECT);
    const ssize_t written =
        direct_ < 0 ? 0 : pwrite(direct_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno != EINVAL && errno != EINTR) return tl::unexpected{system_error(path_, errno)};
    return std::cmp_equal(written, bytes.size()) ? Stored<void>{} : EnvFile::write(offset, bytes);
  }

  void will_read(std::uint64_t offset, std::size_t bytes) override {
    if (cached_ < 0) cached_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    posix_fadvise(cached_, static_cast<off_t>(offset), static_cast<off_t>(bytes), POSIX_FADV_WILLNEED);
  }

 private:
  std::filesystem::path path_;
  int cached_ = -1;
  bool tried_ = false;
  int direct_ = -1;
};

Stored<void> make_file(rocksdb::Env& env, const std::filesystem::path& path) {
  std::unique_ptr<rocksdb::Directory> folder;
  return check(rocksdb::WriteStringToFile(&env, "", path, true))
      .and_then([&] { return check(env.NewDirectory(path.parent_path(), &folder)); })
      .and_then([&] { return check(folder->Fsync()); })
      .and_then([&] { return check(folder->Close()); });
}

// So that a replica whose disk is full can still take part in an election. Not every file system can.
Stored<void> try_to_reserve(const std::filesystem::path& path, std::uint64_t bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return {};
  const int code = fallocate(file, FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes)) == 0 ? 0 : errno;
  close(file);
  if (code != ENOSPC && code != EDQUOT) return {};
  return tl::unexpected{system_error(path, code)};
}

class EnvFiles final : public JournalFiles {
 public:
  EnvFiles(rocksdb::Env& env, std::filesystem::path folder, std::unique_ptr<rocksdb::RandomRWFile> note)
      : env_(&env), folder_(std::move(folder)), note_(std::move(note)) {}

  Stored<std::vector<SegmentId>> list() override { return segments_in(folder_); }

  Stored<std::unique_ptr<File>> open(SegmentId segment) override {
    std::unique_ptr<rocksdb::RandomRWFile> file;
    return check(env_->NewRandomRWFile(path_of(segment), &file, {})).map([&]() -> std::unique_ptr<File> {
      if (env_ != rocksdb::Env::Default()) return std::make_unique<EnvFile>(std::move(file));
      return std::make_unique<DirectFile>(std::move(file), path_of(segment));
    });
  }

  Stored<void> make(SegmentId segment, std::uint64_t room_bytes) override {
    return make_file(*env_, path_of(segment)).and_then([&] {
      const Stored<void> reserved = try_to_reserve(path_of(segment), room_bytes);
      return segment < permanent ? Stored<void>{} : reserved;
    });
  }

  Stored<void> remove(SegmentId segment) override {
    if (env_->FileExists(path_of(segment)).IsNotFound()) return {};
    return check(env_->DeleteFile(path_of(segment)));
  }

  File& note() override { return note_; }

 private:
  [[nodiscard]] std::filesystem::path path_of(SegmentId segment) const {
    return folder_ / segment_name(segment);
  }

  rocksdb::Env* env_;
  std::filesystem::path folder_;
  EnvFile note_;
};

// A segment's worth fits in one memtable, should it be filed. All of them take at most an eighth of the disk.
SegmentSizes sizes_for(const RocksOptions& options, DiskSpace disk) {
  constexpr std::uint64_t most = 256;
  const std::size_t bytes = options.memtable_bytes / 2;
  return {bytes, disk.capacity == 0 ? most : std::clamp<std::uint64_t>(disk.capacity / 10 / bytes, 2, most)};
}

}  // namespace

std::string segment_name(SegmentId segment) { return fmt::format("{}{}", layout::segment, segment); }

Stored<std::vector<SegmentId>> segments_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  return check(rocksdb::Env::Default()->GetChildren(folder, &names)).map([&names] {
    std::vector<SegmentId> segments;
    for (const std::string& name : names) {
      SegmentId segment = 0;
      std::from_chars(name.data() + name.find('-') + 1, name.data() + name.size(), segment);
      if (name == segment_name(segment)) segments.push_back(segment);
    }
    std::ranges::sort(segments);
    return segments;
  });
}

Stored<std::unique_ptr<Journal>> open_journal(Database& log, const std::filesystem::path& path,
                                              const RocksOptions& options, DiskSpace disk) {
  rocksdb::Env& env = options.env != nullptr ? *options.env : *rocksdb::Env::Default();
  // The note lies outside the log's folder, so that it tells when that has gone back as a whole.
  const std::filesystem::path name = path.parent_path() / layout::synced;
  std::unique_ptr<rocksdb::RandomRWFile> note;
  const Stored<void> opened =
      (options.create || env.FileExists(name).IsNotFound() ? make_file(env, name) : Stored<void>{})
          .and_then([&] { return check(env.NewRandomRWFile(name, &note, {})); });
  if (!opened) return tl::unexpected{opened.error()};

  const SegmentSizes sizes = sizes_for(options, disk);
  for (SegmentId segment = 0; segment < JournalFiles::permanent; ++segment)
    static_cast<void>(try_to_reserve(path / segment_name(segment), sizes.room_bytes()));
  auto journal =
      std::make_unique<Journal>(log, std::make_unique<EnvFiles>(env, path, std::move(note)), sizes);
  return (options.create ? journal->create(random_id()) : journal->recover()).map([&journal] {
    return std::move(journal);
  });
}

}  // namespace bloomery::node
