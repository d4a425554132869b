#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"

struct redisReader;  // NOLINT(*-identifier-naming): hiredis's

namespace bloomery::migrate {

// Of RESP2.
struct Reply {
  enum class Kind : std::uint8_t { nil, text, number, array, error };

  Kind kind = Kind::nil;
  std::string text;
  std::int64_t number = 0;
  std::vector<Reply> items;

  [[nodiscard]] bool is_error(std::string_view start = {}) const {
    return kind == Kind::error && text.starts_with(start);
  }

  // Nil if there is no such item.
  [[nodiscard]] const Reply& operator[](std::size_t at) const;
};

// hiredis's parser, with limits. Takes any bytes, cut anywhere.
class ReplyReader {
 public:
  static constexpr std::size_t most_items = 1'000'000;  // of all the arrays in a reply

  ReplyReader();
  ReplyReader(const ReplyReader&) = delete;
  ReplyReader& operator=(const ReplyReader&) = delete;

  // Adds `bytes` to those that it holds, and gives the next reply if that is whole. It fails once a reply has
  // taken over `most_bytes`, and is not to be called after that.
  Result<std::optional<Reply>> read(std::string_view bytes, std::size_t most_bytes);

 private:
  struct Builder;

  std::unique_ptr<redisReader, void (*)(redisReader*)> parser_;
  Reply reply_;
  std::size_t items_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace bloomery::migrate
