#include "router/resp/parser.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "common/base/byte_order_mark.hpp"
#include "common/base/limits.hpp"
#include "router/resp/words.hpp"

namespace bloomery::resp {
namespace {

constexpr std::size_t most_words = limits::request_keys + 32;  // with a command's name and options
constexpr std::size_t line_bytes = 2 * limits::key_bytes;
constexpr std::size_t empty_word_bytes = 6;

enum class Scan : std::uint8_t { whole, partial, no_dollar, bad_length, too_long, no_line_end };

bool is_line_end(const char* at) { return std::memcmp(at, "\r\n", 2) == 0; }

std::size_t digit_at(const char* at) { return static_cast<unsigned char>(*at) - std::size_t{'0'}; }

std::uint64_t eight_bytes_at(const char* at) {
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

// Reads digits and the end of their line, and steps over them.
inline Scan read_length(const char*& at, const char* end, std::size_t& length) {
  if (at == end) return Scan::partial;
  length = digit_at(at);
  if (length > 9) return Scan::bad_length;
  for (++at; at != end && digit_at(at) <= 9; ++at) {
    if (length == 0) return Scan::bad_length;
    length = length * 10 + digit_at(at);
    if (length > limits::request_bytes) return Scan::too_long;
  }
  if (end - at < 2) return at == end || *at == '\r' ? Scan::partial : Scan::bad_length;
  if (!is_line_end(at)) return Scan::bad_length;
  at += 2;
  return Scan::whole;
}

// A walk over the bulk strings of one command. It stops at the start of the first that is not whole.
struct Walk {
  const char* start;
  const char* end;
  const char* at;
  std::size_t missing;
  std::size_t longest = 0;

  template <bool Keep>
  Scan run(std::string_view* word) {
    constexpr unsigned telling_streak = 4;
    unsigned streak = 0;
    for (std::size_t previous = 0; missing > 0;) {
      if (at == end) return Scan::partial;
      if (*at != '$') return Scan::no_dollar;
      const char* text = at + 1;
      std::size_t length = 0;
      if (const Scan scan = read_length(text, end, length); scan != Scan::whole) return scan;
      if (static_cast<std::size_t>(text - start) + length + 2 > limits::request_bytes) return Scan::too_long;
      if (static_cast<std::size_t>(end - text) < length + 2) return Scan::partial;
      if (!is_line_end(text + length)) return Scan::no_line_end;
      if constexpr (Keep) *word++ = {text, length};
      const auto head = static_cast<std::size_t>(text - at);
      at = text + length + 2;
      --missing;
      longest = std::max(longest, length);
      streak = (streak + 1) * static_cast<unsigned>(std::exchange(previous, length) == length);
      if (streak >= telling_streak && head < sizeof(std::uint64_t))
        word = run_alike<Keep>(head, length, word);
    }
    return Scan::whole;
  }

  // Ids and digests have one length. Where the next such word begins is known without waiting for its digits.
  template <bool Keep>
  std::string_view* run_alike(std::size_t head, std::size_t length, std::string_view* word) {
    static_assert(std::endian::native == std::endian::little);
    const std::size_t stride = head + length + 2;
    const std::size_t usable = std::min(static_cast<std::size_t>(end - start), limits::request_bytes);
    const std::size_t room = usable - static_cast<std::size_t>(at - start);
    if (room < sizeof(std::uint64_t)) return word;
    const std::uint64_t mask = (std::uint64_t{1} << (8 * head)) - 1;
    const std::uint64_t wanted = eight_bytes_at(at - stride) & mask;
    const std::size_t most = std::min(missing, (room - 2) / stride);  // an empty word is 2 short of 8 bytes
    const char* next = at;
    std::size_t count = 0;
    for (; count < most; ++count, next += stride) {
      if ((eight_bytes_at(next) & mask) != wanted || !is_line_end(next + stride - 2)) break;
      if constexpr (Keep) *word++ = {next + head, length};
    }
    at = next;
    missing -= count;
    return word;
  }
};

tl::unexpected<Error> broken(std::string_view cause) {
  return fail(ErrorCode::invalid_request, "Protocol error: {}", cause);
}

tl::unexpected<Error> broken(Scan scan) {
  if (scan == Scan::no_dollar) return broken("expected '$'");
  if (scan == Scan::no_line_end) return broken("a bulk string is longer than it says");
  if (scan == Scan::bad_length) return broken("invalid bulk length");
  return broken(fmt::format("a command may have {} bytes at most", limits::request_bytes));
}

Result<void> split_line(std::string_view line, std::vector<std::string_view>& words) {
  constexpr std::string_view blanks = " \t";
  constexpr std::string_view quotes = "\"'";
  words.clear();
  for (std::size_t at = line.find_first_not_of(blanks); at != line.npos;
       at = line.find_first_not_of(blanks, at)) {
    const bool quoted = quotes.find(line[at]) != quotes.npos;
    const std::size_t end =
        quoted ? line.find(line[at], at + 1) : std::min(line.find_first_of(blanks, at), line.size());
    if (end == line.npos) return broken("unbalanced quotes in request");
    const std::size_t first = quoted ? at + 1 : at;
    const std::string_view word = words.emplace_back(line.substr(first, end - first));
    at = quoted ? end + 1 : end;
    // Redis would read another item than the one that is written here.
    if (word.find_first_of(quoted ? "\\" : quotes) != word.npos ||
        (at < line.size() && blanks.find(line[at]) == blanks.npos)) {
      return broken("an inline command may have no escapes, and quotes only around whole words");
    }
  }
  return {};
}

// A web page can make a browser send a request here, with commands for a body.
bool is_http(Words words) {
  return (words.size() == 3 && words[2].starts_with("HTTP/")) ||
         (!words.empty() && (spells(words[0], "post") || spells(words[0], "host:")));
}

}  // namespace

Result<Parser::Found> Parser::parse(std::string_view input, std::vector<std::string_view>& words) {
  if (input.empty()) return Found{};
  return input.front() == '*' ? parse_array(input, words) : parse_line(input, words);
}

Result<Parser::Found> Parser::parse_array(std::string_view input, std::vector<std::string_view>& words) {
  const char* const start = input.data();
  const char* const end = start + input.size();
  const char* first = start + 1;
  std::size_t count = 0;
  Scan scan = read_length(first, end, count);
  if (scan == Scan::partial) return Found{};
  if (scan == Scan::bad_length) return broken("invalid multibulk length");
  if (count > most_words)
    return broken(fmt::format("a command may have {} items at most", limits::request_keys));

  Walk walk{start, end, first, count};
  if (checked_bytes_ > 0 || count * empty_word_bytes > input.size()) {
    if (checked_bytes_ > 0) walk = {start, end, start + checked_bytes_, missing_words_};
    scan = walk.run<false>(nullptr);
  }
  if (scan == Scan::whole) {
    words.resize(count);
    walk = {start, end, first, count};
    scan = walk.run<true>(words.data());
  }
  const auto bytes = static_cast<std::size_t>(walk.at - start);
  checked_bytes_ = scan == Scan::partial ? bytes : 0;
  missing_words_ = walk.missing;
  if (scan == Scan::partial) return Found{};
  if (scan != Scan::whole) return broken(scan);
  return Found{bytes, walk.longest};
}

Result<Parser::Found> Parser::parse_line(std::string_view input, std::vector<std::string_view>& words) {
  std::size_t end = std::exchange(checked_bytes_, 0);
  for (; end < input.size() && input[end] != '\n'; ++end) {
    const auto byte = static_cast<unsigned char>(input[end]);
    if (end == line_bytes) return broken("too big inline request");
    if ((byte < ' ' && byte != '\t' && byte != '\r') || (end > 0 && input[end - 1] == '\r')) {
      return broken(
          "expected a command, got binary data; this port has no TLS unless the server has --tls-cert");
    }
  }
  if (end == input.size()) {
    checked_bytes_ = end;
    return Found{};
  }
  std::string_view line = input.substr(0, end);
  if (line.ends_with('\r')) line.remove_suffix(1);
  line = without_byte_order_mark(line);
  if (Result<void> split = split_line(line, words); !split) return fail(std::move(split.error()));
  if (is_http(words)) return broken("this port speaks the Redis protocol; HTTP is on the port of --listen");
  Found found{.bytes = end + 1};
  for (const std::string_view word : words) found.longest = std::max(found.longest, word.size());
  return found;
}

}  // namespace bloomery::resp
