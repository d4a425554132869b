// Each pair of bytes is a range of a dump. A Coverage that takes them must agree with a plain set of bits.

#include <bitset>
#include <cstdint>

#include "common/filter/core/expect.hpp"
#include "common/protocol/chunk_load.hpp"

using namespace bloomery;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::size_t longest = 16;
  using Bits = std::bitset<UINT8_MAX + longest>;
  const auto bits_of = [](DumpRange range) {
    return Bits{(1U << (range.end - range.first)) - 1} << range.first;
  };
  Coverage coverage;
  Bits plain;
  for (std::size_t at = 0; at + 1 < size; at += 2) {
    const DumpRange range{data[at], data[at] + data[at + 1] % longest};
    filter::expect(coverage.has(range) == (bits_of(range) & ~plain).none(), "the answer that the bits give");
    coverage.add(range);
    plain |= bits_of(range);
    filter::expect(coverage.valid(), "ranges in order and apart");
  }
  for (std::size_t bit = 0; bit < plain.size(); ++bit)
    filter::expect(coverage.has({bit, bit + 1}) == plain[bit], "just the positions that were added");
  return 0;
}
