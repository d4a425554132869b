// The input is the first file of a journal with salt 1. It is read as it is, and then as the writes of one
// record with true checksums.

#include <cstdint>

#include "common/base/invariant.hpp"
#include "node/storage/encoding.hpp"
#include "tests/storage/memory_database.hpp"
#include "tests/storage/memory_file.hpp"

using namespace bloomery;
using namespace bloomery::node;

namespace {

void recover(const std::string& first_file) {
  test::MemoryDatabase log;
  test::MemoryFiles files;
  INVARIANT(Journal(log, files.open(), 1).create(1).has_value());
  files.contents[0].written = first_file;
  if (!Journal(log, files.open(), 1).recover()) return;
  const std::uint64_t filed = log.bytes();
  INVARIANT(Journal(log, files.open(), 1).recover() && log.bytes() == filed);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input{reinterpret_cast<const char*>(data), size};
  recover(input);

  constexpr std::size_t head_bytes = 24;
  if (size < head_bytes) return 0;
  const std::string seed = make_key(std::uint64_t{1}, std::uint64_t{1});
  const std::uint64_t stated = codec::from_raw<std::uint64_t>(input.substr(8, 8)).value();
  std::string writes = input.substr(head_bytes, stated - 8);
  writes += codec::raw(checksum(seed, writes));
  const std::string bytes = codec::raw(std::uint64_t{writes.size()});
  recover(codec::raw(std::uint64_t{1}) + bytes + codec::raw(checksum(seed, bytes)) + writes);
  return 0;
}
