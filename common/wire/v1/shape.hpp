#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/wire/v1/translate.hpp"

namespace bloomery::v1 {

// How version 1 laid out a value. Numbers are little-endian, and a count has 32 bits.
struct Shape {
  enum class Kind : std::uint8_t {
    integer,   // `width` bytes
    boolean,   // 0 or 1
    real,      // a double
    run,       // a count, then that many items of `width` bytes
    list,      // a count, then that many of its part
    optional,  // a boolean, then its part if that is 1
    variant,   // the position of a part in one byte, then that part
    record,    // its parts in order
    embedded,  // a run of bytes that holds its part
  };

  Kind kind = Kind::record;
  std::size_t width = 0;
  std::vector<Shape> parts;
  bool exact = false;  // nothing within it may be left out
};

[[nodiscard]] const Shape& shape_of(Layout layout);

}  // namespace bloomery::v1
