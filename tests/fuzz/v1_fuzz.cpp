// The input's first byte picks a layout of version 1, and the rest is a value of it.

#include <cstdint>

#include "common/base/invariant.hpp"
#include "common/wire/v1/translate.hpp"

using namespace bloomery;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0 || data[0] > static_cast<std::uint8_t>(v1::Layout::partition_replies)) return 0;
  const auto layout = static_cast<v1::Layout>(data[0]);
  const std::string_view bytes{reinterpret_cast<const char*>(data) + 1, size - 1};
  const std::optional<std::string> tagged = v1::upgrade(layout, bytes);
  INVARIANT(!tagged || v1::downgrade(layout, *tagged) == bytes);
  return 0;
}
