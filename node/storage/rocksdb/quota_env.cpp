#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <utility>

#include "node/storage/rocksdb/direct_reads.hpp"
#include "node/storage/rocksdb/rocks_status.hpp"

namespace bloomery::node {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

IOStatus quota_as_space(IOStatus status) {
  if (!exceeds_quota(status)) return status;
  IOStatus full = IOStatus::NoSpace(status.getState());
  full.SetRetryable(true);
  return full;
}

// A network file system reports a spent quota as late as the close.
class QuotaFile : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  using FSWritableFileOwnerWrapper::FSWritableFileOwnerWrapper;

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, IODebugContext* debug) override {
    return quota_as_space(target()->Append(data, options, debug));
  }
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& info, IODebugContext* debug) override {
    return quota_as_space(target()->Append(data, options, info, debug));
  }
  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    return quota_as_space(target()->Sync(options, debug));
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return quota_as_space(target()->Fsync(options, debug));
  }
  IOStatus Close(const IOOptions& options, IODebugContext* debug) override {
    return quota_as_space(target()->Close(options, debug));
  }
};

class QuotaFileSystem : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  [[nodiscard]] const char* Name() const override { return "QuotaFileSystem"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, IODebugContext* debug) override {
    IOStatus made = target()->NewWritableFile(path, options, file, debug);
    if (made.ok()) *file = std::make_unique<QuotaFile>(std::move(*file));
    return quota_as_space(std::move(made));
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    return quota_as_space(target()->RenameFile(from, to, options, debug));
  }
};

class QuotaEnv : public rocksdb::EnvWrapper {
 public:
  explicit QuotaEnv(rocksdb::Env& base) : EnvWrapper(&base) {
    file_system_ = std::make_shared<QuotaFileSystem>(with_direct_reads(base.GetFileSystem()));
  }
};

}  // namespace

std::shared_ptr<rocksdb::Env> with_quota_as_space(rocksdb::Env& base) {
  return std::make_shared<QuotaEnv>(base);
}

}  // namespace bloomery::node
