#include "node/storage/rocksdb/direct_reads.hpp"

#include <rocksdb/file_system.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace bloomery::node {
namespace {

thread_local bool reads_directly = false;

// A direct read takes whole ones, into memory that is aligned alike.
struct alignas(4096) DiskBlock {
  std::array<char, 4096> bytes;
};

// RocksDB has one handle on a file for all its readers, so a direct read opens another.
class BypassableFile : public rocksdb::FSRandomAccessFileOwnerWrapper {
 public:
  BypassableFile(std::unique_ptr<rocksdb::FSRandomAccessFile> file, rocksdb::FileSystem& files,
                 std::string path)
      : FSRandomAccessFileOwnerWrapper(std::move(file)), files_(&files), path_(std::move(path)) {}

  rocksdb::IOStatus Read(std::uint64_t offset, std::size_t size, const rocksdb::IOOptions& options,
                         rocksdb::Slice* result, char* scratch,
                         rocksdb::IODebugContext* debug) const override {
    const std::unique_ptr<rocksdb::FSRandomAccessFile> direct = reads_directly ? open_direct() : nullptr;
    if (!direct) return target()->Read(offset, size, options, result, scratch, debug);
    const std::size_t lead = offset % sizeof(DiskBlock);
    std::vector<DiskBlock> blocks((lead + size) / sizeof(DiskBlock) + 1);
    rocksdb::Slice read;
    rocksdb::IOStatus status = direct->Read(offset - lead, blocks.size() * sizeof(DiskBlock), options, &read,
                                            reinterpret_cast<char*>(blocks.data()), debug);
    // A file system may refuse only now, and that is no damage.
    if (!status.ok() && status.ToString().ends_with(std::generic_category().message(EINVAL)))
      return target()->Read(offset, size, options, result, scratch, debug);
    *result = {scratch, read.ToStringView().copy(scratch, size, std::min(lead, read.size()))};
    return status;
  }

  rocksdb::IOStatus Prefetch(std::uint64_t offset, std::size_t size, const rocksdb::IOOptions& options,
                             rocksdb::IODebugContext* debug) override {
    return reads_directly ? rocksdb::IOStatus::OK() : target()->Prefetch(offset, size, options, debug);
  }

 private:
  [[nodiscard]] std::unique_ptr<rocksdb::FSRandomAccessFile> open_direct() const {
    rocksdb::FileOptions options;
    options.use_direct_reads = true;
    std::unique_ptr<rocksdb::FSRandomAccessFile> file;
    if (!files_->NewRandomAccessFile(path_, options, &file, nullptr).ok()) return nullptr;
    if (file->GetRequiredBufferAlignment() > sizeof(DiskBlock)) return nullptr;
    return file;
  }

  rocksdb::FileSystem* files_;
  std::string path_;
};

class BypassableFileSystem : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  [[nodiscard]] const char* Name() const override { return "BypassableFileSystem"; }

  rocksdb::IOStatus NewRandomAccessFile(const std::string& path, const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                                        rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus opened = target()->NewRandomAccessFile(path, options, file, debug);
    if (opened.ok()) *file = std::make_unique<BypassableFile>(std::move(*file), *target(), path);
    return opened;
  }
};

}  // namespace

DirectReads::DirectReads(bool wanted) : outer_(std::exchange(reads_directly, wanted)) {}

DirectReads::~DirectReads() { reads_directly = outer_; }

std::shared_ptr<rocksdb::FileSystem> with_direct_reads(const std::shared_ptr<rocksdb::FileSystem>& base) {
  return std::make_shared<BypassableFileSystem>(base);
}

}  // namespace bloomery::node
