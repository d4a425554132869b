#include "node/storage/rocksdb/journal_files.hpp"

#include <fcntl.h>
#include <rocksdb/env.h>
#include <unistd.h>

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

Stored<void> make_file(rocksdb::Env& env, const std::filesystem::path& path) {
  std::unique_ptr<rocksdb::Directory> folder;
  return check(rocksdb::WriteStringToFile(&env, "", path, true))
      .and_then([&] { return check(env.NewDirectory(path.parent_path(), &folder)); })
      .and_then([&] { return check(folder->Fsync()); })
      .and_then([&] { return check(folder->Close()); });
}

// So that a replica whose disk is full can still take part in an election. Not every file system can.
void try_to_reserve(const std::filesystem::path& path, std::size_t bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (file < 0) return;
  fallocate(file, FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(bytes));
  close(file);
}

}  // namespace

Stored<std::unique_ptr<Journal>> open_journal(Database& log, const std::filesystem::path& path,
                                              const RocksOptions& options) {
  rocksdb::Env& env = options.env != nullptr ? *options.env : *rocksdb::Env::Default();
  // A file's worth fits in one memtable, which is then flushed before another is begun.
  const std::size_t file_bytes = options.memtable_bytes / 2;
  Journal::Files files;
  for (std::size_t number = 0; number < files.size(); ++number) {
    // The note lies outside the log's folder, so that it tells when that has gone back as a whole.
    const bool is_note = number == layout::journals.size();
    const std::filesystem::path name =
        is_note ? path.parent_path() / layout::synced : path / layout::journals.at(number);
    const bool make = options.create || (is_note && env.FileExists(name).IsNotFound());
    std::unique_ptr<rocksdb::RandomRWFile> file;
    const Stored<void> opened = (make ? make_file(env, name) : Stored<void>{}).and_then([&] {
      return check(env.NewRandomRWFile(name, &file, {}));
    });
    if (!opened) return tl::unexpected{opened.error()};
    if (!is_note) try_to_reserve(name, file_bytes + file_bytes / 4);
    files.at(number) = std::make_unique<EnvFile>(std::move(file));
  }
  auto journal = std::make_unique<Journal>(log, std::move(files), file_bytes);
  return (options.create ? journal->create(random_id()) : journal->recover()).map([&journal] {
    return std::move(journal);
  });
}

}  // namespace bloomery::node
