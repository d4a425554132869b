#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

namespace bloomery {

// Some keys of a list, in order. Moving it leaves the views valid.
struct KeyBlock {
  std::vector<char> text;
  std::vector<std::string_view> keys;  // of `text`
  std::uint64_t first_line = 1;

  [[nodiscard]] std::uint64_t line_of(std::string_view key) const;
};

// Reads one key a line, in UTF-8, without its LF or CRLF. It skips empty lines and the list's byte-order
// mark, and alters nothing else. The keys do not depend on where the bytes are cut.
class KeyLines {
 public:
  // Records are passed on whole, so one may be a lone JSON array, and any but the first may hold CRs.
  enum class Content : std::uint8_t { keys, records };

  KeyLines(std::size_t longest_key, Content content) : longest_key_(longest_key), content_(content) {}

  // The keys of the lines that `bytes` completes. No bytes mean that the list has ended.
  [[nodiscard]] KeyBlock read(std::string_view bytes);

  // Names the line and the cause. The keys before that line have been given, and no later one will be.
  [[nodiscard]] const std::optional<Error>& fault() const { return fault_; }

 private:
  [[nodiscard]] Error refusal_of(std::string_view line) const;

  // A first line that would be refused as the only one is held back until another follows.
  void vet_first_line(KeyBlock& block, bool ended);

  std::size_t longest_key_;
  Content content_;
  bool has_given_keys_ = false;
  std::vector<char> unfinished_;
  std::uint64_t line_ = 1;  // which `unfinished_` begins
  std::optional<Error> fault_;
};

}  // namespace bloomery
