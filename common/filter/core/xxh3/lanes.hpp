#pragma once

#include <xxhash.h>

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "common/filter/core/xxh3/hash_job.hpp"

namespace bloomery::filter {

// XXH3-128 of several keys at once, one in each lane of a vector. It has XXH3's three formulas for keys of 4
// to 128 bytes, and leaves the rest to xxHash. A branch asks only whether any key of a chunk needs a formula,
// so mixed lengths cost no missed branches. No byte outside a key is read.
//
// A formula is a long chain of steps that each wait for the last. So it is cut into stages, and the whole
// chunk goes through each, which gives the processor other keys to work on meanwhile.
//
// A file that includes this is compiled for one instruction set, which its `Isa` describes:
//   Words, Mask, Bytes   vectors of unsigned and of signed 64-bit lanes, and of bytes
//   any(mask)
//   times32(a, b)        the whole products of the lanes' low halves
//   times64(a, b)        the low halves of the products
//   pairs(addresses)     the first and the second eight bytes at each address
//   unzip(bytes)         the even and the odd words of two vectors
//   store32(out, words)  the low half of each lane
template <class Isa>
class HashLanes {
 public:
  static void run(const HashJob& job) {
    HashLanes hasher{job.seed};
    std::size_t first = 0;
    while (job.count - first >= lanes) {
      const std::size_t left = (job.count - first) / lanes;
      hasher.hash_chunk(job, first, left < most_groups ? left : most_groups);
      first += hasher.count_ * lanes;
    }
    hash_plainly(job, first, job.count);
  }

 private:
  using Words = typename Isa::Words;
  using Mask = typename Isa::Mask;
  static constexpr std::size_t lanes = sizeof(Words) / sizeof(std::uint64_t);
  static constexpr std::size_t most_groups = 64 / lanes;
  static constexpr std::uint64_t low_half = 0xffffffff;

  struct Wide {
    Words low;
    Words high;
  };

  // An address in each lane. They are cheaper to load from memory than to extract from a register.
  struct Addresses {
    Words each;

    const char* operator[](std::size_t lane) const {
      const char* address = nullptr;
      std::memcpy(&address, reinterpret_cast<const char*>(&each) + lane * sizeof address, sizeof address);
      return address;
    }
  };

  // A key for each lane.
  struct Group {
    Words start;
    Words size;
    Addresses front;
    Addresses back;
    Wide state;
    Wide hash;

    [[nodiscard]] Mask within(std::uint64_t least, std::uint64_t most) const {
      const auto sizes = reinterpret_cast<Mask>(size);
      return (sizes > static_cast<std::int64_t>(least - 1)) & (sizes < static_cast<std::int64_t>(most + 1));
    }

    void take(Mask wanted, Words low, Words high) {
      hash = {wanted ? low : hash.low, wanted ? high : hash.high};
    }
  };

  explicit HashLanes(std::uint64_t seed)
      : seed_(seed) {}  // NOLINT(*-member-init): each chunk fills its groups

  static std::uint64_t secret(std::size_t word) { return XXH_readLE64(XXH3_kSecret + 8 * word); }
  static Words all(std::uint64_t value) { return Words{} + value; }

  static Wide times128(Words a, Words b) {
    const Words low = Isa::times32(a, b);
    const Words one = Isa::times32(a >> 32, b) + (low >> 32);
    const Words other = Isa::times32(a, b >> 32) + (one & low_half);
    return {(other << 32) | (low & low_half), Isa::times32(a >> 32, b >> 32) + (one >> 32) + (other >> 32)};
  }

  // As scale(), for a range below 2^32.
  static Words scale32(Words value, Words range) {
    return (Isa::times32(value >> 32, range) + (Isa::times32(value, range) >> 32)) >> 32;
  }

  static Words avalanche(Words value) {
    value = Isa::times64(value ^ (value >> 37), all(0x165667919e3779f9));
    return value ^ (value >> 32);
  }

  static Words swap_bytes(Words value) {
    return [value]<std::size_t... At>(std::index_sequence<At...> /*bytes*/) {
      const auto bytes = reinterpret_cast<typename Isa::Bytes>(value);
      return reinterpret_cast<Words>(__builtin_shufflevector(bytes, bytes, (At ^ 7U)...));
    }(std::make_index_sequence<sizeof(Words)>{});
  }

  template <class Number>
  static Words read(const Addresses& addresses) {
    const auto number_at = [](const char* bytes) {
      Number number = 0;
      std::memcpy(&number, bytes, sizeof number);
      return number;
    };
    return [&]<std::size_t... Lane>(std::index_sequence<Lane...> /*lanes*/) {
      return Words{number_at(addresses[Lane])...};
    }(std::make_index_sequence<lanes>{});
  }

  void stage(auto step) {
    for (Group *group = groups_.data(), *const end = group + count_; group != end; ++group) step(*group);
  }

  // Points at `bytes` that lie `inset` from each end of the keys of these sizes. Other lanes get bytes that
  // are always there.
  void aim(std::uint64_t least, std::uint64_t most, std::uint64_t inset, std::uint64_t bytes) {
    const Words nowhere = all(reinterpret_cast<std::uintptr_t>(XXH3_kSecret));
    stage([&](Group& group) {
      const Mask wanted = group.within(least, most);
      group.front.each = wanted ? group.start + inset : nowhere;
      group.back.each = wanted ? group.start + group.size - (inset + bytes) : nowhere;
    });
  }

  void hash_chunk(const HashJob& job, std::size_t first, std::size_t groups) {
    count_ = groups;
    const bool size_is_first = std::bit_cast<std::array<std::size_t, 2>>(std::string_view{"x"})[0] == 1;
    const std::string_view* keys = job.keys + first;
    auto shortest = reinterpret_cast<Mask>(all(INT64_MAX));
    Mask longest{};
    stage([&](Group& group) {
      const auto [even, odd] = Isa::unzip(keys);
      keys += lanes;
      group.start = size_is_first ? odd : even;
      group.size = size_is_first ? even : odd;
      group.hash = {Words{}, Words{}};
      const auto size = reinterpret_cast<Mask>(group.size);
      shortest = size < shortest ? size : shortest;
      longest = size > longest ? size : longest;
    });

    const auto may_have = [&](std::int64_t least, std::int64_t most) {
      return Isa::any((longest >= least) & (shortest <= most));
    };
    if (may_have(17, 128)) {
      stage([](Group& group) { group.state = {Isa::times64(group.size, all(XXH_PRIME64_1)), Words{}}; });
      if (may_have(97, 128)) mix_round<3>();
      if (may_have(65, 128)) mix_round<2>();
      if (may_have(33, 128)) mix_round<1>();
      mix_round<0>();
      end_17_to_128();
    }
    if (may_have(9, 16)) hash_9_to_16();
    if (may_have(4, 8)) hash_4_to_8();
    put(job, first);

    if (!Isa::any((shortest < 4) | (longest > 128))) return;
    for (std::size_t key = first; key < first + groups * lanes; ++key) {
      if (job.keys[key].size() < 4 || job.keys[key].size() > 128) hash_plainly(job, key, key + 1);
    }
  }

  void put(const HashJob& job, std::size_t first) {
    const Words partitions = all(job.partitions);
    stage([partitions, in_order = job.in_order, hashes = job.hashes + first,
           partition_of_key = job.partition_of_key + first](const Group& group) mutable {
      const auto [low, high] = group.hash;
      const Words placed = in_order ? Isa::times64(low, partitions) : low;
      std::memcpy(hashes, &placed, sizeof placed);
      Isa::store32(partition_of_key, scale32(in_order ? low : high, partitions));
      hashes += lanes;
      partition_of_key += lanes;
    });
  }

  void hash_4_to_8() {
    const std::uint64_t swapped = __builtin_bswap32(static_cast<std::uint32_t>(seed_));
    const Words flip = all((secret(2) ^ secret(3)) + (seed_ ^ (swapped << 32)));
    aim(4, 8, 0, 4);
    stage([flip](Group& group) {
      const Words input = read<std::uint32_t>(group.front) | (read<std::uint32_t>(group.back) << 32);
      group.state = times128(input ^ flip, (group.size << 2) + XXH_PRIME64_1);
    });
    stage([](Group& group) {
      auto [low, high] = group.state;
      high += low << 1;
      low ^= high >> 3;
      low = Isa::times64(low ^ (low >> 35), all(0x9fb21c651e98df25));
      group.take(group.within(4, 8), low ^ (low >> 28), avalanche(high));
    });
  }

  void hash_9_to_16() {
    const Words flip_low = all((secret(4) ^ secret(5)) - seed_);
    const Words flip_high = all((secret(6) ^ secret(7)) + seed_);
    aim(9, 16, 0, 8);
    stage([flip_low, flip_high](Group& group) {
      const Words back = read<std::uint64_t>(group.back);
      group.state = {read<std::uint64_t>(group.front) ^ back ^ flip_low, back ^ flip_high};
    });
    stage([](Group& group) {
      auto [low, high] = times128(group.state.low, all(XXH_PRIME64_1));
      high += group.state.high + Isa::times32(group.state.high, all(XXH_PRIME32_2 - 1));
      group.state = {(low + ((group.size - 1) << 54)) ^ swap_bytes(high), high};
    });
    stage([](Group& group) {
      const auto [low, high] = times128(group.state.low, all(XXH_PRIME64_2));
      group.state = {low, high + Isa::times64(group.state.high, all(XXH_PRIME64_2))};
    });
    stage([](Group& group) {
      group.take(group.within(9, 16), avalanche(group.state.low), avalanche(group.state.high));
    });
  }

  // Takes sixteen bytes from each end of a key of 17 to 128. The innermost round comes first.
  template <std::size_t Round>
  void mix_round() {
    constexpr std::uint64_t least = Round == 0 ? 17 : 32 * Round + 1;
    const auto mixer = [this](std::size_t word) {
      return [one = all(secret(word) + seed_), other = all(secret(word + 1) - seed_)](Words first,
                                                                                      Words second) {
        const auto [low, high] = times128(first ^ one, second ^ other);
        return low ^ high;
      };
    };
    aim(least, 128, 16 * Round, 16);
    stage([mix_front = mixer(4 * Round), mix_back = mixer(4 * Round + 2)](Group& group) {
      const auto [front_0, front_1] = Isa::pairs(group.front);
      const auto [back_0, back_1] = Isa::pairs(group.back);
      const auto [low, high] = group.state;
      const Wide next{(low + mix_front(front_0, front_1)) ^ (back_0 + back_1),
                      (high + mix_back(back_0, back_1)) ^ (front_0 + front_1)};
      const Mask skips = reinterpret_cast<Mask>(group.size) < static_cast<std::int64_t>(least);
      group.state = Round == 0 ? next : Wide{skips ? low : next.low, skips ? high : next.high};
    });
  }

  void end_17_to_128() {
    stage([seed = all(seed_)](Group& group) {
      const auto [low, high] = group.state;
      group.state = {low + high, Isa::times64(low, all(XXH_PRIME64_1)) +
                                     Isa::times64(high, all(XXH_PRIME64_4)) +
                                     Isa::times64(group.size - seed, all(XXH_PRIME64_2))};
    });
    stage([](Group& group) { group.hash = {avalanche(group.state.low), -avalanche(group.state.high)}; });
  }

  std::uint64_t seed_;
  std::size_t count_ = 0;  // of the groups
  std::array<Group, most_groups> groups_;
};

}  // namespace bloomery::filter
