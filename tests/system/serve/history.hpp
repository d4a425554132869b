#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "tests/support/daemon.hpp"

namespace bloomery::test {

// The number after `"field":` in a description.
[[nodiscard]] std::uint64_t described(HttpClient& http, std::string_view filter, std::string_view field);

// Seeded random requests to one `set` or `counting` filter, with stray and repeated removes. Throws unless
// each reply is that of a std::unordered_multiset. A request that meets a crash is sent again with its
// Idempotency-Key, so the model stays exact.
class History {
 public:
  static constexpr std::uint32_t universe = 60'000;  // of keys

  // Creates a filter of that type, which is its name too, with room for a thousand keys.
  History(const Daemon& front, std::string type, int partitions, std::uint64_t seed);

  // Adds and removes, until the filter has passed that many distinct keys.
  void drift_to(std::size_t keys);

  // The same on another thread, with `fault` after the first few requests.
  void drift_to(std::size_t keys, const std::function<void()>& fault);

  // Asks for every key of the universe, and for the filter's count.
  void verify();

  [[nodiscard]] std::uint64_t bytes() { return described(http_, name_, "bytes"); }

 private:
  using Keys = std::vector<std::uint32_t>;

  [[nodiscard]] Keys some_keys(bool large, bool held);
  void write(bool removes, const Keys& keys);
  void read(const Keys& keys);
  void expect(std::string_view verb, const Keys& keys, const std::string& reply, const Headers& headers = {});

  HttpClient http_;
  std::string name_;
  bool counts_;
  std::mt19937_64 random_;
  std::unordered_multiset<std::uint32_t> model_;
  std::size_t distinct_ = 0;
  std::atomic<std::size_t> writes_ = 0;
};

}  // namespace bloomery::test
