#include "cli/client/backup_entries.hpp"

#include "common/base/quote.hpp"
#include "common/wire/codec.hpp"

namespace bloomery {

Result<void> BackupEntries::open(const std::filesystem::path& folder) {
  folder_ = folder;
  const std::filesystem::path path = folder / "entries.partial";
  file_.open(path, std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary);
  std::error_code never_made;
  std::filesystem::remove(path, never_made);
  return rewind();
}

void BackupEntries::write(const BackupEntry& entry) {
  file_ << codec::with_length(codec::encode(entry));
  ++written_;
}

Result<void> BackupEntries::rewind() {
  if (!file_.flush() || !file_.seekg(0)) {
    return fail(ErrorCode::invalid_request, "cannot keep the list of filters in {}; is the disk full?",
                quote(folder_.string()));
  }
  read_ = 0;
  read_next();
  return {};
}

BackupEntry BackupEntries::take() {
  BackupEntry entry = std::move(next_).value_or(BackupEntry{});
  read_next();
  return entry;
}

void BackupEntries::read_next() {
  next_.reset();
  if (read_ == written_) return;
  ++read_;
  std::string bytes(sizeof(std::uint32_t), '\0');
  if (!file_.read(bytes.data(), std::ssize(bytes))) return;
  bytes.resize(codec::from_raw<std::uint32_t>(bytes).value_or(0));
  if (file_.read(bytes.data(), std::ssize(bytes))) next_ = codec::decode<BackupEntry>(bytes);
  if (!next_) file_.setstate(std::ios::badbit);
}

}  // namespace bloomery
