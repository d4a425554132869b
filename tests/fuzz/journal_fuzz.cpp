// The input is the first file of a journal with salt 1. It is read as it is, in both framings, and then as
// the writes of one record with true checksums.

#include <cstdint>

#include "common/base/invariant.hpp"
#include "node/storage/encoding.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/memory_file.hpp"

using namespace bloomery;
using namespace bloomery::node;

namespace {

// A record that the note vouches for is referred to, and any other is filed.
void recover(const std::string& first_file, bool noted) {
  test::MemoryDatabase log;
  test::MemoryFiles files;
  INVARIANT(Journal(log, files.open(), {1}).create(1).has_value());
  files.contents[0].written = first_file;
  if (noted) files.note.written = journal::encode_note({1, 1});
  std::string buffer;
  INVARIANT(journal::v1::read_record(*files.open()->open(0).value(), 0, {1, 1}, buffer).has_value());
  if (Journal journal{log, files.open(), {1}}; !journal.recover()) {
    INVARIANT(journal.salvage().has_value());
    return;
  }
  const std::uint64_t written = log.bytes();
  Journal again{log, files.open(), {1}};
  INVARIANT(again.recover() && log.bytes() == written);
  INVARIANT(
      again.log().snapshot()->scan("", "j", [](auto /*key*/, auto /*value*/) { return true; }).has_value());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input{reinterpret_cast<const char*>(data), size};
  recover(input, true);

  std::string payload = input;
  seal_bytes(make_key(std::uint64_t{1}, std::uint64_t{1}), payload);
  std::string buffer;
  for (const bool noted : {false, true}) recover(std::string{journal::frame({1, 1}, payload, buffer)}, noted);
  return 0;
}
