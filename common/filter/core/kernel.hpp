#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "common/filter/core/answer.hpp"
#include "common/filter/core/hash.hpp"

namespace bloomery::filter {

// How many keys ahead a kernel loads blocks.
constexpr std::size_t prefetch_distance = 48;

struct LayerView {
  std::byte* bits = nullptr;
  std::byte* page_changed = nullptr;
  std::uint64_t blocks = 0;
  std::uint64_t first_salt = 0;
  std::uint32_t blocks_per_key = 0;
};

struct AddProgress {
  std::size_t answered = 0;
  std::uint64_t taken = 0;
  std::uint64_t newly_changed_pages = 0;
};

// The loops over one layer, in one instruction set. All kernels write the same bytes (R1).
struct Kernel {
  std::string_view name;

  // Turns the answer to `yes` for each key that the layer holds, and leaves the others.
  void (*check)(const LayerView& layer, std::span<const KeyHash> hashes, std::span<Answer> answers);

  // Answers keys in order, until it has taken `room` new ones.
  AddProgress (*add)(const LayerView& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                     std::span<Answer> answers);
};

// Those that this processor can run, the fastest first. The last is the portable one.
[[nodiscard]] std::span<const Kernel> supported_kernels();

// Starts to load the blocks of the first `prefetch_distance` hashes.
void prefetch_first(const LayerView& layer, std::span<const KeyHash> hashes);

}  // namespace bloomery::filter
