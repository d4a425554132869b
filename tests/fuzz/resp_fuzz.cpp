#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "common/base/invariant.hpp"
#include "router/resp/commands.hpp"
#include "router/resp/parser.hpp"

using namespace bloomery;

namespace {

struct Reading {
  std::vector<std::vector<std::string>> commands;
  std::string error;

  bool operator==(const Reading&) const = default;
};

// What the table makes of the words, short of asking the router.
void interpret(resp::Words words, std::size_t longest) {
  const resp::Command* command = resp::find_command(words[0]);
  if (!resp::admit(command, words, longest, Access::full())) return;
  if (const auto* read_expiry = std::get_if<resp::Command::ReadExpiry>(&command->action)) {
    const auto order = (*read_expiry)(words);
    INVARIANT(!order || !order->after || order->starting_now().at);
  }
  const auto* read_items = std::get_if<resp::Command::ReadItems>(&command->action);
  if (read_items == nullptr) return;
  const auto items = (*read_items)(words);
  INVARIANT(!items || (items->first < words.size() && (!items->create || items->create->goal.in_range())));
}

Reading read_in_pieces(std::string_view input, std::size_t piece) {
  Reading reading;
  resp::Parser parser;
  std::vector<std::string_view> words;
  for (std::size_t start = 0, end = 0;;) {
    // A copy, so that the bytes move and have nothing readable behind them.
    const std::vector<char> held(input.begin() + start, input.begin() + end);
    const auto found = parser.parse({held.data(), held.size()}, words);
    if (!found) reading.error = found.error().message;
    if (!found || (found->bytes == 0 && end == input.size())) return reading;
    if (found->bytes == 0) {
      end = std::min(end + piece, input.size());
      continue;
    }
    std::string spelt = fmt::format("*{}\r\n", words.size());
    std::size_t longest = 0;
    for (const std::string_view word : words) {
      spelt += fmt::format("${}\r\n{}\r\n", word.size(), word);
      longest = std::max(longest, word.size());
    }
    INVARIANT(longest == found->longest && (held[0] != '*' || spelt == input.substr(start, found->bytes)));
    if (!words.empty()) interpret(words, longest);
    reading.commands.emplace_back(words.begin(), words.end());
    start += found->bytes;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input{reinterpret_cast<const char*>(data), size};
  const Reading whole = read_in_pieces(input, size);
  INVARIANT(whole == read_in_pieces(input, 1) && whole == read_in_pieces(input, 37));
  return 0;
}
