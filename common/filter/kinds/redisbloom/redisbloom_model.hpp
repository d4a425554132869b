#pragma once

#include "common/filter/core/layer_model.hpp"
#include "common/filter/core/sizing.hpp"

// A layer's `blocks` are its bits, by whose number a position is reduced, and `blocks_per_key` its hashes.
namespace bloomery::filter::redisbloom {

constexpr std::uint32_t most_hashes = 1000;

// Those whose layers have a power of two of bits, and those with any number.
extern const LayerModel& rounded_model;
extern const LayerModel& plain_model;

[[nodiscard]] double bits_per_key(double rate);
[[nodiscard]] double hashes_for(double bits_per_key);

// What RedisBloom sized the layer for. A layer does not store it, since half the rate takes one more hash.
[[nodiscard]] double rate_of(const Goal& goal, const LayerGeometry& layer);

}  // namespace bloomery::filter::redisbloom
