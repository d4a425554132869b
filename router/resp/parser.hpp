#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

namespace bloomery::resp {

// Finds commands in a client's bytes: arrays of bulk strings, or lines of words as a person types them. It
// copies nothing, and a declared length costs no memory.
class Parser {
 public:
  struct Found {
    std::size_t bytes = 0;    // 0 while the command is incomplete
    std::size_t longest = 0;  // of its words
  };

  // `input` begins with a command. After an incomplete one, call again with the same bytes and more; they may
  // have moved. A complete one leaves its words, which may be none, in `words` as views of `input`. After an
  // error nothing that follows can be trusted.
  [[nodiscard]] Result<Found> parse(std::string_view input, std::vector<std::string_view>& words);

 private:
  [[nodiscard]] Result<Found> parse_array(std::string_view input, std::vector<std::string_view>& words);
  [[nodiscard]] Result<Found> parse_line(std::string_view input, std::vector<std::string_view>& words);

  // Of an incomplete command, so that one which trickles in is not read again and again.
  std::size_t checked_bytes_ = 0;
  std::size_t missing_words_ = 0;
};

}  // namespace bloomery::resp
