#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/filter/core/layers.hpp"
#include "common/filter/core/transition.hpp"

namespace bloomery::filter {

constexpr std::uint32_t max_piece_pages = 64;

struct Page {
  PageId id;
  std::string bytes;

  [[nodiscard]] std::span<const std::byte> view() const { return std::as_bytes(std::span{bytes}); }
  bool operator==(const Page&) const = default;
};

// Some pages of a partition, and all its layers as they were when those were read. Unless keys were removed,
// the latest of a partition's pieces counts every key that has a bit in any of them.
struct Piece {
  std::uint32_t partition = 0;
  std::vector<LayerState> layers;
  std::vector<Page> pages;  // ascending
  std::chrono::milliseconds
      rotates_in{};  // until a rolling partition's next rotation; 0 if that is not known
  std::optional<EarlierSettings> earlier;  // if its partition is in a Transition

  // False if the pages do not fit the layers, or no partition could have those.
  [[nodiscard]] bool valid() const;

  // Whether a copy of its partition needs it. A half's count is a share of its parent's, wherever the keys
  // fell, so it may have a count and no page.
  [[nodiscard]] bool adds_to_copy() const;

  bool operator==(const Piece&) const = default;
};

// All that a partition holds for some hashes, and its layers. Given to a copy that was made from its pieces,
// it makes up for the adds and removes of those hashes since.
struct Patch {
  std::vector<LayerState> layers;
  std::vector<KeyHash> hashes;  // one may come several times
  std::vector<std::uint32_t>
      values;  // for each: the position of a layer that holds it, or its count in a table

  [[nodiscard]] bool valid() const;
};

struct Cut {
  Piece piece;
  std::optional<PageId> next;  // empty at the partition's end
};

// Makes a piece of a file what it would be, had its filter gone on for `age` with no add: the rotations that
// were due have happened, and `rotates_in` is the time to the next. False if none of its generations is left.
// A piece that does not know when it rotates stays as it is.
[[nodiscard]] bool age_piece(Piece& piece, const Goal& goal, const LayerGeometry& first_layer,
                             std::chrono::milliseconds age);

}  // namespace bloomery::filter
