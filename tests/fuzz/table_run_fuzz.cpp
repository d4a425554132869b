// The input is a page of a table. It is merged into one twice, and must then come back with twice its counts.

#include <cstdint>

#include "common/filter/core/expect.hpp"
#include "common/filter/kinds/hash_table/hash_table.hpp"
#include "common/filter/kinds/hash_table/run_format.hpp"

using namespace bloomery::filter;
using namespace bloomery::filter::table;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::optional<Entries> entries = decode_run({reinterpret_cast<const char*>(data), size});
  if (!entries) return 0;
  expect(std::ranges::adjacent_find(*entries, std::greater_equal{}, &Entry::key) == entries->end(),
         "keys that ascend");
  expect(decode_run(encode_run(*entries)) == entries, "the same run from its own bytes");

  const auto sum = [](std::uint32_t held, std::uint32_t given) {
    return held + std::min(given, top_count - held);
  };
  HashTable table{UINT64_MAX, true};
  table.merge(*entries, sum);
  for (Entry& entry : *entries) {
    table.merge({&entry, 1}, sum);
    entry.count = sum(entry.count, entry.count);
  }
  expect(table.read(0, SIZE_MAX) == *entries, "the entries that were put in");
  return 0;
}
