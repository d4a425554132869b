#include <cstdint>

#include "common/base/invariant.hpp"
#include "tests/common/wire/codec_sample.hpp"

using namespace bloomery;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto sample = codec::decode<test::Sample>({reinterpret_cast<const char*>(data), size});
  if (!sample) return 0;

  // Not always the input again, since it may have zeros, unknown fields or a map out of order.
  const std::string bytes = codec::encode(*sample);
  const auto again = codec::decode<test::Sample>(bytes);
  INVARIANT(again && codec::encode(*again) == bytes);
  return 0;
}
