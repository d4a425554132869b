#pragma once

#include <memory>

namespace rocksdb {
class FileSystem;
}

namespace bloomery::node {

// While it lives, this thread's reads through with_direct_reads() pass by the system's cache, and leave that
// as it is. On a file system that cannot do so, they are as any others.
class DirectReads {
 public:
  explicit DirectReads(bool wanted);
  ~DirectReads();
  DirectReads(const DirectReads&) = delete;
  DirectReads& operator=(const DirectReads&) = delete;

 private:
  bool outer_;
};

[[nodiscard]] std::shared_ptr<rocksdb::FileSystem> with_direct_reads(
    const std::shared_ptr<rocksdb::FileSystem>& base);

}  // namespace bloomery::node
