#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

// Tokens, passwords and the cluster's secret. No message from here quotes one.
namespace bloomery {

constexpr std::size_t secret_bytes = 1024;
constexpr std::size_t secret_values = 16;  // a proof of each fits in one hello

// What one credential is at present. It has several values while it rotates. Copies share them, so that a
// reload reaches every thread.
class Secret {
 public:
  Secret() = default;  // not set, now or later
  explicit Secret(std::vector<std::string> values);

  [[nodiscard]] bool empty() const { return shared_ == nullptr; }
  [[nodiscard]] std::vector<std::string> values() const;

  // Whether it is one of the values, as matches_secret() tells that.
  [[nodiscard]] bool matches(std::string_view offered) const;

  // It rises with each replace(), and costs no lock.
  [[nodiscard]] std::uint64_t version() const;

  // Only of one that is set, and never by none.
  void replace(std::vector<std::string> values) const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

// One line of 1 to `secret_bytes` bytes, without the byte-order mark and the white space around it.
Result<std::string> parse_secret(std::string_view text);

// 1 to `secret_values` such lines, in their order. Empty lines and repeats do not count.
Result<std::vector<std::string>> parse_secrets(std::string_view text);
Result<std::vector<std::string>> read_secrets(const std::filesystem::path& file);

// The first of them, which is what a client sends.
Result<std::string> read_secret_file(const std::filesystem::path& file);

// The whole of a file or a pipe, unless it is longer than `most_bytes`.
Result<std::string> read_small_file(const std::filesystem::path& file, std::size_t most_bytes);

// Its time depends on the length of `offered`, and tells nothing of `secret`. An empty secret matches
// nothing.
[[nodiscard]] bool matches_secret(std::string_view offered, std::string_view secret);

}  // namespace bloomery
