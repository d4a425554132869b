// The input is a list of keys. Where it is cut must not matter, and each key must be one of its lines.

#include <cstdint>
#include <string>
#include <vector>

#include "cli/client/keys/key_json.hpp"
#include "cli/client/keys/key_lines.hpp"
#include "common/base/invariant.hpp"

using namespace bloomery;

namespace {

constexpr std::size_t longest_key = 24;

struct Reading {
  std::vector<std::pair<std::uint64_t, std::string>> keys;  // with their lines
  bool refused = false;

  bool operator==(const Reading&) const = default;
};

Reading read_in_pieces(std::string_view list, std::size_t piece_bytes) {
  KeyLines lines{longest_key, KeyLines::Content::keys};
  Reading reading;
  for (bool ended = false; !ended; list.remove_prefix(std::min(piece_bytes, list.size()))) {
    ended = list.empty();
    const KeyBlock block = lines.read(list.substr(0, piece_bytes));
    // A first line that was held back is counted after the empty ones that follow it.
    for (const std::string_view key : block.keys)
      reading.keys.emplace_back(reading.keys.empty() ? 0 : block.line_of(key), key);
    INVARIANT(keys_body(block.keys).find_first_of("\r\n") == std::string::npos);
  }
  reading.refused = lines.fault().has_value();
  return reading;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view list{reinterpret_cast<const char*>(data), size};
  const Reading whole = read_in_pieces(list, size + 1);
  for (const std::size_t piece_bytes : {1U, 7U}) INVARIANT(read_in_pieces(list, piece_bytes) == whole);
  for (const auto& [line, key] : whole.keys) {
    INVARIANT(!key.empty() && key.size() <= longest_key && key.find('\n') == key.npos &&
              !key.ends_with('\r'));
    INVARIANT(list.find(key) != list.npos);
  }
  return 0;
}
