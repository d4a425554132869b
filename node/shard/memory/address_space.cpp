#include "node/shard/memory/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace bloomery::node {

std::optional<AddressSpace> AddressSpace::reserve(std::size_t bytes, std::size_t headroom) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t kept = (bytes / page + 1) * page;
  void* const start =
      mmap(nullptr, kept + headroom, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return std::nullopt;
  if (headroom > 0) munmap(static_cast<char*>(start) + kept, headroom);
  AddressSpace space;
  space.mapping_ = {start, Unmap{kept}};
  return space;
}

void AddressSpace::Unmap::operator()(void* start) const { munmap(start, bytes); }

Error refused_by_system(std::size_t bytes) {
  return make_error(ErrorCode::out_of_memory,
                    "the system refuses {} more bytes of memory, though --max-memory allows them; see the "
                    "process's limits (ulimit -v and -d) and vm.overcommit_memory",
                    bytes);
}

}  // namespace bloomery::node
