#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "filter_types.hpp"

// Bloomery's filters in a program's own memory, with the server's bits, answers and files.
namespace bloomery::filter {

// The server's settings, with its ranges and defaults.
struct Options {
  std::uint64_t capacity = 100'000;
  double error_rate = 0.01;
  Type type = Type::bloom;
  std::optional<bool> grow = {};  // true if the layout can: `ordered`, `scattered` and `hashes`
  std::uint32_t expansion = 2;    // 0: the steps of a server's filter that was given no capacity
  std::optional<std::uint32_t> partitions = {};  // by size
  std::optional<std::uint64_t> seed = {};        // random
  std::uint32_t window_seconds = 0;              // `rolling` only
  std::optional<Layout> layout = {};             // the type's default

  bool operator==(const Options&) const = default;
};

// All that this library throws, beside std::bad_alloc. what() names the cause.
class FilterError : public std::runtime_error {
 public:
  enum class Code : std::uint8_t { invalid_options, bad_file, stream_failed, full, incompatible };

  FilterError(Code code, const std::string& message) : std::runtime_error{message}, code_{code} {}
  [[nodiscard]] Code code() const { return code_; }

 private:
  Code code_;
};

// Any number of threads may call its const members at once. The others need it to themselves.
class Filter {
 public:
  explicit Filter(const Options& options = {});

  // An empty filter that can be merged with `other`. It has not split, even if that has.
  [[nodiscard]] static Filter like(const Filter& other);

  // Reads a binary stream to its end. The filter gives the answers of the one that was written.
  [[nodiscard]] static Filter read(std::istream& in, FileFormat format = FileFormat::bloomery);

  // Writes and flushes a file that the server imports. Only a `classic` filter has a Guava form.
  void write(std::ostream& out, FileFormat format = FileFormat::bloomery) const;

  // False is certain, true is probable. For many keys the batch form is several times faster.
  [[nodiscard]] bool check(std::string_view key) const;
  [[nodiscard]] std::vector<bool> check(std::span<const std::string_view> keys) const;

  // True if the key was certainly new. Throws `full` at a key that has no room; a batch may then be partly
  // added.
  bool add(std::string_view key);
  std::vector<bool> add(std::span<const std::string_view> keys);

  // Takes a key out of a `set`, or undoes one add to a `counting` filter. False, and no change, if the key
  // tests absent. In the layouts `fingerprints` and `counters`, removing a key that was never added can make
  // other keys absent.
  bool remove(std::string_view key);
  std::vector<bool> remove(std::span<const std::string_view> keys);

  // `counting` only. The key's adds less its removes; a false positive makes it higher. In the layout
  // `counters` it stops at 15, which means "any number".
  [[nodiscard]] std::uint32_t count(std::string_view key) const;
  [[nodiscard]] std::vector<std::uint32_t> count(std::span<const std::string_view> keys) const;

  // `rolling` only. Forgets the oldest generation. The library has no clock: call this each time that
  // `window_seconds / rotations_per_window` have passed.
  void rotate();

  // Adds the keys of `other`. Throws `incompatible` or `full`, and then changes nothing.
  void merge(const Filter& other);

  [[nodiscard]] Options options() const;  // with every default resolved
  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] double estimated_error_rate() const;

  // A filter that was moved from can only be assigned to or destroyed.
  Filter(Filter&& other) noexcept;
  Filter& operator=(Filter&& other) noexcept;
  ~Filter();

 private:
  friend struct LoadedFile;
  struct State;
  explicit Filter(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace bloomery::filter
