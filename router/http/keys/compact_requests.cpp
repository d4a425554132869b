#include <algorithm>
#include <cstring>

#include "common/filter/core/kernel.hpp"
#include "common/net/http/message.hpp"
#include "router/http/keys/byte_masks.hpp"
#include "router/http/keys/json_requests.hpp"

namespace bloomery::api {
namespace {

static_assert(http::body_padding >= mask_bytes);

// What stands between the strings.
struct Punctuation {
  std::string_view opening;
  std::string_view after_filter;
  std::string_view between_keys;
  std::string_view between_requests;
};
constexpr Punctuation tight{R"({"requests":[{"filter":")", R"(","keys":[")", R"(",")", R"("]},{"filter":")"};
constexpr Punctuation spaced{R"({"requests": [{"filter": ")", R"(", "keys": [")", R"(", ")",
                             R"("]}, {"filter": ")"};

// Reads a padded text from left to right. No step branches on the length of a string within a block.
template <class Masks>
class StringScanner {
 public:
  explicit StringScanner(std::string_view text) : text_(text) { load(); }

  // Past the end it may match padding, and then neither of the next two succeeds.
  bool skip(std::string_view expected) {
    if (std::memcmp(text_.data() + at_, expected.data(), expected.size()) != 0) return false;
    at_ += expected.size();
    return true;
  }

  // Up to the next quote. False if there is none.
  bool take(std::string_view& string) {
    std::size_t from = at_;
    while (from - block_ >= mask_bytes || quotes_ >> (from - block_) == 0) {
      block_ += mask_bytes;
      if (block_ >= text_.size()) return false;
      from = std::max(from, block_);
      load();
    }
    const std::size_t quote = from + Masks::first(quotes_ >> (from - block_));
    string = {text_.data() + at_, quote - at_};
    at_ = quote;
    return true;
  }

  [[nodiscard]] bool ends_with(std::string_view closing) const {
    return at_ <= text_.size() && text_.substr(at_) == closing;
  }

  // Whether all so far was printable ASCII with no backslash.
  [[nodiscard]] bool was_plain() const { return special_ == 0; }

 private:
  void load() {
    const char* const bytes = text_.data() + block_;
    const std::size_t left = text_.size() - block_;
    const std::uint64_t inside = left >= mask_bytes ? ~std::uint64_t{0} : (std::uint64_t{1} << left) - 1;
    quotes_ = Masks::equal(bytes, '"') & inside;
    special_ |= (Masks::equal(bytes, '\\') | Masks::unprintable(bytes)) & inside;
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t block_ = 0;
  std::uint64_t quotes_ = 0;  // of that block
  std::uint64_t special_ = 0;
};

template <class Masks, const Punctuation& Marks>
bool scan_requests(std::string_view body, ParsedRequests* parsed) {
  std::vector<std::string_view>& keys = parsed->all.keys;
  StringScanner<Masks> scanner{body};
  if (!scanner.skip(Marks.opening)) return false;
  do {
    ParsedRequests::Request& request = parsed->requests.emplace_back();
    request.first_key = static_cast<std::uint32_t>(keys.size());
    if (!scanner.take(request.filter) || !scanner.skip(Marks.after_filter)) return false;
    do {
      if (keys.size() == limits::request_keys || !scanner.take(keys.emplace_back())) return false;
    } while (scanner.skip(Marks.between_keys));
    request.keys = static_cast<std::uint32_t>(keys.size()) - request.first_key;
  } while (scanner.was_plain() && parsed->requests.size() < limits::request_filters &&
           scanner.skip(Marks.between_requests));
  return scanner.was_plain() && scanner.ends_with(R"("]}]})");
}

template <const Punctuation& Marks>
bool scan_requests_with(std::string_view body, ParsedRequests& parsed) {
  return filter::dispatch<scan_requests<PortableMasks, Marks>, scan_requests<Avx2Masks, Marks>,
                          scan_requests<Avx512Masks, Marks>>(body, &parsed);
}

}  // namespace

bool read_compact_requests(std::string_view body, ParsedRequests& parsed) {
  if (body.empty()) return false;
  if (body.ends_with('\n')) body.remove_suffix(1);
  if (scan_requests_with<tight>(body, parsed) ||
      (parsed.requests.empty() && scan_requests_with<spaced>(body, parsed)))
    return true;
  parsed.requests.clear();
  parsed.all.keys.clear();
  return false;
}

}  // namespace bloomery::api
