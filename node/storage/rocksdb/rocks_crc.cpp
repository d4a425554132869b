// RocksDB takes a CRC-32C of every byte in a blob file, whichever checksum its tables have, and Debian builds
// it without the processor's instruction for that, which makes a durable add 6 ns dearer. The dynamic linker
// prefers this definition to the library's.

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <nmmintrin.h>

namespace rocksdb::crc32c {
namespace {

[[gnu::target("sse4.2")]] std::uint32_t extend_by_instruction(std::uint32_t crc, const char* data,
                                                              std::size_t size) {
  std::uint64_t state = ~crc;
  for (std::uint64_t word = 0; size >= sizeof word; size -= sizeof word, data += sizeof word) {
    std::memcpy(&word, data, sizeof word);
    state = _mm_crc32_u64(state, word);
  }
  crc = static_cast<std::uint32_t>(state);
  for (; size > 0; --size) crc = _mm_crc32_u8(crc, static_cast<unsigned char>(*data++));
  return ~crc;
}

}  // namespace

std::uint32_t Extend(std::uint32_t crc, const char* data, std::size_t size) {
  static const auto chosen = __builtin_cpu_supports("sse4.2")
                                 ? extend_by_instruction
                                 : reinterpret_cast<decltype(&Extend)>(dlsym(RTLD_NEXT, ROCKS_CRC_SYMBOL));
  return chosen(crc, data, size);
}

}  // namespace rocksdb::crc32c
#endif
