#pragma once

#include "common/filter/core/hash.hpp"

// RedisBloom hashes a key twice, the second time with the first hash as the seed.
namespace bloomery::filter::redisbloom {

extern const Hashing hashing_64;  // MurmurHash64A
extern const Hashing hashing_32;  // MurmurHash2, with the first hash in the low half of one KeyHash

}  // namespace bloomery::filter::redisbloom
