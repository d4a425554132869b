// The input is a backup's manifest. No file that it names may lie outside the backup's folder.

#include <cstdint>
#include <sstream>

#include "cli/client/manifest.hpp"
#include "common/base/invariant.hpp"

using namespace bloomery;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::istringstream in{std::string{reinterpret_cast<const char*>(data), size}};
  std::uint64_t visited = 0;
  const Result<manifest::Summary> read = manifest::read(in, [&](const manifest::Item& item) {
    INVARIANT(item.file.find('/') == std::string::npos && item.file != "..");
    ++visited;
    return Result<void>{};
  });
  INVARIANT(!read || read->items == visited);
  return 0;
}
