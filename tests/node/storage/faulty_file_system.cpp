#include "tests/node/storage/faulty_file_system.hpp"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <string>

#include "tests/node/storage/memory_file.hpp"
#include "tests/support/files.hpp"

namespace bloomery::test {

namespace fs = std::filesystem;
using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class FaultyFileSystem::Files : public rocksdb::FileSystemWrapper {
 public:
  struct Content {
    std::string bytes;
    std::size_t synced = 0;
    std::optional<std::string> synced_bytes;  // instead, of a file that is overwritten
  };
  using Names = std::map<fs::path, std::shared_ptr<Content>>;

  Files() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "FaultyFileSystem"; }

  IOStatus NewWritableFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override {
    const std::scoped_lock lock{mutex};
    if (IOStatus status = step(); !status.ok()) return status;
    if (IOStatus status = target()->NewWritableFile(path, options, file, debug); !status.ok()) return status;
    *file = std::make_unique<File>(std::move(*file), *this, names[path] = std::make_shared<Content>());
    return IOStatus::OK();
  }

  IOStatus NewRandomRWFile(const std::string& path, const FileOptions& options,
                           std::unique_ptr<rocksdb::FSRandomRWFile>* file, IODebugContext* debug) override {
    const std::scoped_lock lock{mutex};
    if (IOStatus status = target()->NewRandomRWFile(path, options, file, debug); !status.ok()) return status;
    if (!names.contains(path) || !names[path]->synced_bytes) {
      const std::string bytes = read_file(path);
      synced_names[path] = names[path] = std::make_shared<Content>(Content{bytes, 0, bytes});
    }
    *file = std::make_unique<OverwrittenFile>(std::move(*file), *this, names[path]);
    return IOStatus::OK();
  }

  IOStatus NewDirectory(const std::string& path, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* directory, IODebugContext*) override {
    *directory = std::make_unique<Directory>(*this, path);
    return IOStatus::OK();
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    const std::scoped_lock lock{mutex};
    static_cast<void>(step());
    if (auto moved = names.extract(from)) names[to] = moved.mapped();
    return target()->RenameFile(from, to, options, debug);
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    const std::scoped_lock lock{mutex};
    static_cast<void>(step());
    names.erase(path);
    return target()->DeleteFile(path, options, debug);
  }

  std::recursive_mutex mutex;
  Names names;
  Names synced_names;
  std::function<void()> watch;
  std::optional<std::uint64_t> syncs_left;
  std::optional<std::uint64_t> steps_left;
  bool failed = false;
  bool quota = false;

 private:
  class File : public rocksdb::FSWritableFileOwnerWrapper {
   public:
    File(std::unique_ptr<FSWritableFile> real, Files& files, std::shared_ptr<Content> content)
        : FSWritableFileOwnerWrapper(std::move(real)), files_(files), content_(std::move(content)) {}

    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, IODebugContext* debug) override {
      const std::scoped_lock lock{files_.mutex};
      const bool first_failure = !files_.failed;
      const IOStatus status = files_.step();
      const rocksdb::Slice written{data.data(), status.ok()     ? data.size()
                                                : first_failure ? data.size() / 2
                                                                : 0};
      content_->bytes += written.ToStringView();
      const IOStatus real = target()->Append(written, options, debug);
      return status.ok() ? real : status;
    }

    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                    const rocksdb::DataVerificationInfo&, IODebugContext* debug) override {
      return Append(data, options, debug);
    }

    IOStatus Sync(const IOOptions&, IODebugContext*) override {
      return files_.sync([this] { content_->synced = content_->bytes.size(); });
    }
    IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override { return Sync(options, debug); }

   private:
    Files& files_;
    std::shared_ptr<Content> content_;
  };

  class OverwrittenFile : public rocksdb::FSRandomRWFileOwnerWrapper {
   public:
    OverwrittenFile(std::unique_ptr<FSRandomRWFile> real, Files& files, std::shared_ptr<Content> content)
        : FSRandomRWFileOwnerWrapper(std::move(real)), files_(files), content_(std::move(content)) {}

    IOStatus Write(std::uint64_t offset, const rocksdb::Slice& data, const IOOptions& options,
                   IODebugContext* debug) override {
      const std::scoped_lock lock{files_.mutex};
      const IOStatus status = files_.step();
      const rocksdb::Slice written{data.data(), status.ok() ? data.size() : data.size() / 8};
      overwrite(content_->bytes, offset, written.ToStringView());
      const IOStatus real = FSRandomRWFileOwnerWrapper::Write(offset, written, options, debug);
      return status.ok() ? real : status;
    }

    IOStatus Sync(const IOOptions&, IODebugContext*) override {
      return files_.sync([this] { content_->synced_bytes = content_->bytes; });
    }

   private:
    Files& files_;
    std::shared_ptr<Content> content_;
  };

  class Directory : public rocksdb::FSDirectory {
   public:
    Directory(Files& files, fs::path path) : files_(files), path_(std::move(path)) {}

    IOStatus Fsync(const IOOptions&, IODebugContext*) override {
      return files_.sync([this] {
        const auto inside = [this](const auto& name) { return name.first.parent_path() == path_; };
        std::erase_if(files_.synced_names, inside);
        for (const auto& name : files_.names) {
          if (inside(name)) files_.synced_names.insert(name);
        }
      });
    }
    IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }

   private:
    Files& files_;
    fs::path path_;
  };

  IOStatus step() {
    if (watch) watch();
    if (steps_left > 0U) {
      *steps_left -= 1;
    } else if (steps_left) {
      // As RocksDB's own file system reports it.
      IOStatus full = IOStatus::NoSpace("a test filled the disk");
      full.SetRetryable(true);
      failed = true;
      return quota ? IOStatus::IOError("While appending to file", "Disk quota exceeded") : full;
    }
    return IOStatus::OK();
  }

  IOStatus sync(const std::function<void()>& keep) {
    const std::scoped_lock lock{mutex};
    if (IOStatus status = step(); !status.ok()) return status;
    if (syncs_left && (*syncs_left)-- == 0) {
      syncs_left.reset();
      failed = true;
      return IOStatus::IOError("a test failed this sync");
    }
    keep();
    return IOStatus::OK();
  }
};

namespace {

// Cuts short the second that RocksDB sleeps after each failed flush or compaction.
class HastyEnv : public rocksdb::EnvWrapper {
 public:
  explicit HastyEnv(const std::shared_ptr<rocksdb::FileSystem>& files)
      : EnvWrapper(rocksdb::NewCompositeEnv(files)) {
    file_system_ = files;
  }

  void SleepForMicroseconds(int micros) override { target()->SleepForMicroseconds(std::min(micros, 1000)); }
};

}  // namespace

FaultyFileSystem::FaultyFileSystem()
    : files_(std::make_shared<Files>()), env_(std::make_unique<HastyEnv>(files_)) {}

FaultyFileSystem::~FaultyFileSystem() = default;

rocksdb::Env* FaultyFileSystem::env() const { return env_.get(); }

FaultyFileSystem::Image FaultyFileSystem::image(std::uint64_t seed) const {
  const std::scoped_lock lock{files_->mutex};
  std::mt19937_64 random{seed};
  const bool harsh = seed % 2 == 0;
  std::map<fs::path, std::pair<std::shared_ptr<Files::Content>, std::size_t>> kept;
  for (const auto& [path, content] : harsh ? files_->synced_names : files_->names) {
    if (const std::optional<std::string>& synced = content->synced_bytes) {
      const std::string left = harsh ? *synced : tear(content->bytes, *synced, random);
      kept[path] = {std::make_shared<Files::Content>(Files::Content{left}), left.size()};
      continue;
    }
    const std::size_t unsynced = content->bytes.size() - content->synced;
    kept[path] = {content, content->synced + (harsh ? 0 : random() % (unsynced + 1))};
  }
  return [kept, &mutex = files_->mutex](const fs::path& from, const fs::path& to) {
    const std::scoped_lock reading{mutex};
    for (const auto& [path, prefix] : kept) {
      const fs::path copy = to / path.lexically_relative(from);
      fs::create_directories(copy.parent_path());
      std::ofstream{copy, std::ios::binary} << std::string_view{prefix.first->bytes}.substr(0, prefix.second);
    }
  };
}

void FaultyFileSystem::before_each_step(std::function<void()> watch) {
  const std::scoped_lock lock{files_->mutex};
  files_->watch = std::move(watch);
}

void FaultyFileSystem::fail_sync_after(std::uint64_t syncs) {
  const std::scoped_lock lock{files_->mutex};
  files_->syncs_left = syncs;
}

void FaultyFileSystem::fill_after(std::uint64_t steps) {
  const std::scoped_lock lock{files_->mutex};
  files_->steps_left = steps;
}

void FaultyFileSystem::give_space_back() {
  const std::scoped_lock lock{files_->mutex};
  files_->steps_left.reset();
}

void FaultyFileSystem::report_as_quota() {
  const std::scoped_lock lock{files_->mutex};
  files_->quota = true;
}

bool FaultyFileSystem::has_failed() const {
  const std::scoped_lock lock{files_->mutex};
  return files_->failed;
}

}  // namespace bloomery::test
