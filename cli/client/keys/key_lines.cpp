#include "cli/client/keys/key_lines.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/byte_order_mark.hpp"
#include "common/base/line_ends.hpp"

namespace bloomery {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  std::string_view cause;
};

// Only words a refusal: a line that is text is a key however it starts, unless with a byte-order mark.
constexpr auto signatures = std::to_array<Signature>({
    {"\xff\xfe\0\0"sv, "is UTF-32; convert the list, as with iconv -f UTF-32 -t UTF-8"},
    {"\0\0\xfe\xff"sv, "is UTF-32; convert the list, as with iconv -f UTF-32 -t UTF-8"},
    {utf16le_mark, "is UTF-16; convert the list, as with iconv -f UTF-16 -t UTF-8"},
    {utf16be_mark, "is UTF-16; convert the list, as with iconv -f UTF-16 -t UTF-8"},
    {byte_order_mark,
     "starts with a byte-order mark, as where two lists were joined; give them one at a time"},
    {"\x1f\x8b", "is gzip data; pipe the list through zcat"},
    {"\x28\xb5\x2f\xfd", "is zstd data; pipe the list through zstdcat"},
    {"\3757zXZ", "is xz data; pipe the list through xzcat"},
    {"BZh", "is bzip2 data; pipe the list through bzcat"},
    {"PK\3\4", "starts a zip archive or a spreadsheet; unpack the list, or save it as text"},
    {"7z\xbc\xaf", "starts a 7z archive; unpack the list"},
});

bool is_text(std::string_view bytes) {
  return bytes.find('\0') == std::string_view::npos && simdjson::validate_utf8(bytes);
}

constexpr std::string_view json_cause =
    "is JSON, and not one key a line; "
    "pipe an array through jq -r '.[]', and an object through jq -r '.keys[]'";

constexpr std::string_view cr_cause =
    "ends in CR alone; end the lines in LF or CRLF, or write keys that hold a CR in hex and give --encoding "
    "hex";

// An array, or the body of a request.
bool is_json_list(std::string_view line) {
  simdjson::dom::parser parser;
  const auto document = parser.parse(line.data(), line.size());
  return document.is_array() || document["keys"].is_array();
}

// Whether JSON that is spread over several lines starts so.
bool opens_json(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  if (line.ends_with(',')) line.remove_suffix(1);
  simdjson::dom::parser parser;
  return std::ranges::any_of(std::array{"]", "}", "]}", "}]", "[]}"}, [&](const char* closers) {
    return parser.parse(std::string{line} + closers).error() == simdjson::SUCCESS;
  });
}

}  // namespace

std::uint64_t KeyBlock::line_of(std::string_view key) const {
  return first_line + static_cast<std::uint64_t>(std::count(text.data(), key.data(), '\n'));
}

KeyBlock KeyLines::read(std::string_view bytes) {
  if (fault_) return {};
  const bool ended = bytes.empty();
  KeyBlock block{.text = std::exchange(unfinished_, {}), .first_line = line_};
  block.text.insert(block.text.end(), bytes.begin(), bytes.end());
  std::string_view rest{block.text.data(), block.text.size()};

  // One that is too long already is refused now, so that memory stays bounded.
  const std::string_view last_line = rest.substr(rest.rfind('\n') + 1);
  if (!ended && last_line.size() <= byte_order_mark.size() + longest_key_ + 1) {
    unfinished_.assign(last_line.begin(), last_line.end());
    rest.remove_suffix(last_line.size());
  }
  if (line_ == 1) rest = without_byte_order_mark(rest);

  const bool all_text = is_text(rest);
  const bool any_cr = rest.find('\r') != rest.npos;
  for (; !rest.empty(); ++line_) {
    std::string_view key = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(key.size() + 1, rest.size()));
    if (key.ends_with('\r')) key.remove_suffix(1);
    const bool later_record = content_ == Content::records && (has_given_keys_ || !block.keys.empty());
    const bool cr_alone = any_cr && !later_record && has_cr_line_ends(key, false);
    if (key.size() > longest_key_ || cr_alone || key.starts_with(byte_order_mark) ||
        (!all_text && !is_text(key))) {
      fault_ = refusal_of(key);
      break;
    }
    if (!key.empty()) block.keys.push_back(key);
  }
  if (!has_given_keys_ && !block.keys.empty()) vet_first_line(block, ended);
  has_given_keys_ = has_given_keys_ || !block.keys.empty();
  return block;
}

void KeyLines::vet_first_line(KeyBlock& block, bool ended) {
  const std::string_view first = block.keys.front();
  const bool is_alone = block.keys.size() == 1 && !fault_;
  const bool cr_lines = is_alone && has_cr_line_ends(first, true);
  const bool spread_json = opens_json(first);
  if (!cr_lines && !spread_json && !(is_alone && content_ == Content::keys && is_json_list(first))) return;
  block.keys.clear();
  if (!spread_json && !ended) {
    unfinished_.insert(unfinished_.begin(), '\n');
    unfinished_.insert(unfinished_.begin(), first.begin(), first.end());
    --line_;
  } else if (cr_lines) {
    fault_ = make_error(ErrorCode::invalid_request, "line {} {}", block.line_of(first), cr_cause);
  } else {
    fault_ = make_error(ErrorCode::invalid_request, "the list {}", json_cause);
  }
}

Error KeyLines::refusal_of(std::string_view line) const {
  const auto because = [this](std::string_view cause) {
    return make_error(ErrorCode::invalid_request, "line {} {}", line_, cause);
  };
  for (const auto& [start, cause] : signatures) {
    if (line.starts_with(start)) return because(cause);
  }
  if (line.find('\0') != line.npos) {
    return because(
        "has a zero byte, as UTF-16 and binary files do; convert the list to UTF-8, or write binary keys in "
        "hex and give --encoding hex");
  }
  // A line that is too long may have been cut within a character.
  if (line.size() <= longest_key_ && !is_text(line)) {
    return because("is not UTF-8; convert the list, as with iconv -f WINDOWS-1252 -t UTF-8");
  }
  if (line.find('\r') != line.npos) return because(cr_cause);
  if (line.starts_with("[\"") || line.starts_with("{\"keys\""))
    return because(fmt::format("is too long for a key. Perhaps the list {}", json_cause));
  return because(fmt::format("has over {} bytes, which is too long for a key", longest_key_));
}

}  // namespace bloomery
