// The input is one of RocksDB's table files.

#include <cstdint>

#include "common/base/invariant.hpp"
#include "node/storage/salvage/table_file.hpp"

using namespace bloomery::node;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view file{reinterpret_cast<const char*>(data), size};
  table::read_changes(file, [file](const table::Change& change) {
    const std::string_view value = change.operand;
    INVARIANT(value.empty() ||
              (value.data() >= file.data() && value.data() + value.size() <= file.data() + file.size()));
  });
  return 0;
}
