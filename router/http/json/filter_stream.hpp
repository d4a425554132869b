#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "router/http/json/json_response.hpp"

// Many filters in one body, described in docs/backup.md: for each a line of JSON, and then as many bytes of
// its export file as that line's `bytes` says.
namespace bloomery::api {

// Takes any bytes, cut anywhere, and holds no more than a line.
class FilterStreamReader {
 public:
  struct Hungry {};  // the input is used up
  struct Head {
    Json fields;              // an object
    std::uint64_t bytes = 0;  // that follow
  };
  struct Chunk {
    std::string_view bytes;  // of the input
    bool last = false;       // of its file
  };
  using Item = std::variant<Hungry, Error, Head, Chunk>;

  static constexpr std::size_t longest_line = 8192;

  // Removes from `input` what it has used. Not to be called after an error.
  [[nodiscard]] Item read(std::string_view& input);

  // For when no bytes are left: fails if the stream ends within a line or a file.
  [[nodiscard]] Result<void> finish() const;

 private:
  std::string line_;
  std::uint64_t lines_ = 0;
  std::uint64_t left_ = 0;  // of the file
};

[[nodiscard]] std::string stream_line(const Json& fields);

}  // namespace bloomery::api
