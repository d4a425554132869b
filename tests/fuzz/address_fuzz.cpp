#include <cstdint>
#include <string_view>

#include "common/base/invariant.hpp"
#include "common/net/address.hpp"

using namespace bloomery;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Result<Address> address = parse_address({reinterpret_cast<const char*>(data), size});
  const std::string shown = address ? to_string(*address) : address.error().message;
  INVARIANT(shown.find('\n') == std::string::npos);
  INVARIANT(!address || parse_address(shown) == *address);
  return 0;
}
