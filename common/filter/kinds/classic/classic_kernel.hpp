#pragma once

#include <cstdint>
#include <span>

#include "common/filter/core/kernel.hpp"

// The loops over a classic layer, with the contracts of Kernel's. Each key has two hashes.
namespace bloomery::filter {

void check_classic(const LayerView& layer, std::span<const KeyHash> hashes, std::span<Answer> answers);
AddProgress add_classic(const LayerView& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                        std::span<Answer> answers);

}  // namespace bloomery::filter
