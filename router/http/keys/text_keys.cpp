#include <simdjson.h>

#include <algorithm>
#include <array>

#include "common/base/line_ends.hpp"
#include "common/net/http/message.hpp"
#include "router/http/keys/byte_scan.hpp"
#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {
namespace {

Error not_utf8(std::string_view body) {
  std::size_t line = 1;
  while (!body.empty() && simdjson::validate_utf8(http::take_until('\n', body))) ++line;
  return make_error(
      ErrorCode::invalid_request,
      "line {} is not UTF-8; convert the text, or send binary keys with ?encoding=hex or base64", line);
}

enum class Lines : std::uint8_t { printable, unprintable, too_many };

// Takes the CR off each line from `first` on, and drops those that are then empty.
void trim_lines(std::vector<std::string_view>& lines, std::size_t first) {
  std::string_view* kept = lines.data() + first;
  for (std::string_view line : std::span{lines}.subspan(first)) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!line.empty()) *kept++ = line;
  }
  lines.resize(static_cast<std::size_t>(kept - lines.data()));
}

// They are `printable` if they are ASCII, and their only control characters end them.
template <class Masks>
Lines split_lines(std::string_view body, std::vector<std::string_view>* keys) {
  std::uint64_t unprintable = 0;
  std::uint64_t to_trim = 1;  // the first line may be empty
  NextByte after_cr;
  NextByte after_lf;
  const auto line_feeds = [&](const char* block, std::uint64_t inside) {
    const std::uint64_t lf = Masks::equal(block, '\n') & inside;
    const std::uint64_t cr = Masks::equal(block, '\r');
    const std::uint64_t follows_cr = after_cr(cr);
    unprintable |= ((Masks::unprintable(block) & ~cr) | follows_cr) & ~lf & inside;
    to_trim |= (follows_cr | after_lf(lf)) & lf;
    return lf;
  };
  std::size_t trimmed = 0;
  const auto goes_on = [&] {
    // The last line may be empty too, or have only its CR, since a shell's $(…) removes the LF.
    trim_lines(*keys, std::exchange(to_trim, 0) != 0 ? trimmed : std::max(trimmed + 1, keys->size()) - 1);
    trimmed = keys->size();
    return trimmed <= limits::request_keys;
  };
  if (!cut_at_separators<Masks, 1>(body, *keys, line_feeds, goes_on)) return Lines::too_many;
  return unprintable == 0 ? Lines::printable : Lines::unprintable;
}

}  // namespace

Result<void> read_text_keys(std::string_view body, ParsedKeys& batch) {
  body = without_byte_order_mark(body);
  const Lines lines =
      filter::dispatch<split_lines<PortableMasks>, split_lines<Avx2Masks>, split_lines<Avx512Masks>>(
          body, &batch.keys);
  if (lines == Lines::printable) return {};
  if (!simdjson::validate_utf8(body)) return fail(not_utf8(body));
  if (const std::size_t zero = body.find('\0'); zero != body.npos) {
    return fail(
        ErrorCode::invalid_request,
        "line {} has a zero byte, as text in UTF-16 does; convert it to UTF-8, or send binary keys with "
        "?encoding=hex or base64",
        1 + std::ranges::count(body.substr(0, zero), '\n'));
  }

  if (lines == Lines::too_many) return fail(too_many_keys());
  if (body.find(byte_order_mark) == body.npos && body.find('\r') == body.npos) return {};
  for (const std::string_view key : batch.keys) {
    const auto because = [&](std::string_view cause) {
      return fail(ErrorCode::invalid_request, "line {} {}", 1 + std::count(body.data(), key.data(), '\n'),
                  cause);
    };
    if (key.starts_with(byte_order_mark))
      return because("starts with a byte-order mark, as where two lists were joined; send them apart");
    if (has_cr_line_ends(key, batch.keys.size() == 1))
      return because("ends in CR alone; end the lines in LF or CRLF, or send keys that hold a CR as JSON");
  }
  return {};
}

}  // namespace bloomery::api
