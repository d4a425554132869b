#include "bench/client/keys.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <span>

#include "common/base/byte_order_mark.hpp"
#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/base/line_ends.hpp"
#include "common/base/quote.hpp"

namespace bloomery::bench {
namespace {

constexpr std::string_view blank_digits = "................";

// The digits of a URL follow the first 12 to 75 bytes of this.
constexpr std::string_view url_text =
    "https://www.example.org/library/2026/sizing-a-filter-for-a-crawler/replies/";
constexpr std::size_t url_lengths = 64;
static_assert(url_text.size() == 11 + url_lengths);

// Each step can be undone, so no two numbers give the same result.
std::uint64_t scramble(std::uint64_t number) {
  number *= 0xd6e8feb86659fd93;
  return number ^ (number >> 32);
}

void write_digits(std::uint64_t number, char* out) {
  using Words = std::uint64_t __attribute__((vector_size(16)));
  using Bytes = std::int8_t __attribute__((vector_size(16)));
  const auto nibbles = reinterpret_cast<Bytes>(Words{number, number >> 4}) & 15;
  const Bytes digits = nibbles + '0' + ((nibbles > 9) & ('a' - '0' - 10));
  std::memcpy(out, &digits, sizeof digits);
}

}  // namespace

Keys::Keys(const Protocol& protocol, std::uint64_t seed, Shape shape)
    : offset_(scramble(seed)), blanks_(shape == Shape::url ? url_lengths : 1) {
  std::string_view prefix = shape == Shape::url ? url_text : "";
  for (Blank& blank : blanks_) {
    std::string text;
    protocol.encode_key(fmt::format("{}{}", prefix, blank_digits), text);
    INVARIANT(text.size() <= blank.text.size() && text.rfind(blank_digits) != text.npos);
    std::ranges::copy(text, blank.text.begin());
    blank.digits_at = static_cast<std::uint8_t>(text.rfind(blank_digits));
    blank.size = static_cast<std::uint8_t>(text.size());
    prefix = prefix.substr(0, prefix.size() - 1);
  }
}

Result<void> Keys::load(const std::string& path, const Protocol& protocol) {
  const auto refuse = [&path](std::string_view cause) {
    return fail(ErrorCode::invalid_request, "--key-file {}: {}", quote(path), cause);
  };
  std::ifstream file{path, std::ios::binary};
  std::string line(limits::key_bytes + byte_order_mark.size() + 2, '\0');
  std::uint64_t number = 1;
  for (; file.getline(line.data(), static_cast<std::streamsize>(line.size())); ++number) {
    std::string_view key{line.data(), static_cast<std::size_t>(file.gcount()) - (file.eof() ? 0 : 1)};
    if (number == 1) key = without_byte_order_mark(key);
    if (number == 1 && key.starts_with(utf16le_mark)) return refuse("it is UTF-16; save it as UTF-8");
    if (key.ends_with('\r')) key.remove_suffix(1);
    if (number == 1 && file.eof() && has_cr_line_ends(key, true)) {
      return refuse("the lines end in CR alone; end them in LF or CRLF");
    }
    if (key.size() > limits::key_bytes) break;
    if (key.empty()) continue;
    line_starts_.push_back(lines_.size());
    if (!protocol.encode_key(key, lines_)) return refuse(fmt::format("line {} is not UTF-8", number));
  }
  if (!file.is_open() || file.bad()) return refuse(std::strerror(errno));
  if (file.gcount() > 0) return refuse(fmt::format("line {} is over {} bytes", number, limits::key_bytes));
  if (line_starts_.empty()) return refuse("it holds no keys");
  line_starts_.push_back(lines_.size());
  return {};
}

void Keys::append(KeyRange range, std::string& out) const {
  if (range.count == 0) return;
  if (is_from_file() && range.first < first_absent_key) {
    out.append(lines_, line_starts_[range.first], line_starts_[range.end()] - line_starts_[range.first]);
    return;
  }
  const std::size_t start = out.size();
  out.resize(start + range.count * blanks_.front().size + sizeof(Blank));
  char* next = out.data() + start;
  const std::span<const Blank> blanks = blanks_;
  const std::uint64_t first = offset_ + range.first;
  for (std::uint64_t key = 0; key < range.count; ++key) {
    const std::uint64_t number = scramble(first + key);
    // Scrambled twice, so that a server cannot foresee a length, any more than that of a real key.
    const Blank& blank = blanks[scramble(number) & (blanks.size() - 1)];
    std::memcpy(next, &blank, sizeof blank);
    write_digits(number, next + blank.digits_at);
    next += blank.size;
  }
  out.resize(static_cast<std::size_t>(next - out.data()));
}

}  // namespace bloomery::bench
