#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"

namespace bloomery::node {

// Memory that the system has granted, and that nothing is in. A limit on the address space, or strict
// overcommit, can refuse what --max-memory allows, and to apply an entry must not fail (R7). So its memory is
// asked for before it is logged, and given up just before it is applied.
class AddressSpace {
 public:
  // What a filter must leave to requests and the disk, which cannot do without.
  static constexpr std::size_t headroom_bytes = 64 * limits::mib;

  AddressSpace() = default;

  // Empty unless the system grants both sizes. It keeps only the first.
  [[nodiscard]] static std::optional<AddressSpace> reserve(std::size_t bytes,
                                                           std::size_t headroom = headroom_bytes);

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* start) const;
  };

  std::unique_ptr<void, Unmap> mapping_{nullptr, Unmap{0}};
};

[[nodiscard]] Error refused_by_system(std::size_t bytes);

}  // namespace bloomery::node
