#include "cli/client/pack.hpp"

#include <xxhash.h>

#include "common/base/quote.hpp"

namespace bloomery {
namespace {

// An export has checksums of its own, but no name, so a wrong offset could give one user another's filter.
std::string checksum_of(std::string_view name, std::string_view file) {
  const std::uint64_t seed = XXH3_64bits(name.data(), name.size());
  return fmt::format("{:016x}", XXH3_64bits_withSeed(file.data(), file.size(), seed));
}

}  // namespace

Result<void> PackWriter::add(manifest::Item& item, std::string_view file) {
  if (size_ == 0) {
    if (Result<void> opened = file_.open(folder_ / manifest::pack_name); !opened) return opened;
  }
  item.file = manifest::pack_name;
  item.offset = size_;
  item.bytes = file.size();
  item.checksum = checksum_of(item.name, file);
  size_ += file.size();
  return file_.write(file);
}

Result<std::string> PackReader::read(const manifest::Item& item) {
  if (!file_.is_open()) {
    file_.rdbuf()->pubsetbuf(nullptr, 0);
    file_.open(folder_ / manifest::pack_name, std::ios::binary);
  }
  if (!file_.is_open())
    return fail(ErrorCode::invalid_request, "cannot read {}",
                quote((folder_ / manifest::pack_name).string()));
  std::string bytes(item.bytes, '\0');
  file_.clear();
  file_.seekg(static_cast<std::streamoff>(item.offset));
  if (!file_.read(bytes.data(), static_cast<std::streamsize>(bytes.size()))) {
    return fail(ErrorCode::invalid_request, "{} is cut short or unreadable before byte {}", item.file,
                item.offset + item.bytes);
  }
  if (checksum_of(item.name, bytes) != item.checksum) {
    return fail(ErrorCode::invalid_request, "{} is damaged: the {} bytes at {} fail their checksum",
                item.file, item.bytes, item.offset);
  }
  return bytes;
}

}  // namespace bloomery
