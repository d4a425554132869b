#include "common/net/http/target.hpp"

#include <algorithm>
#include <boost/url/pct_string_view.hpp>

#include "common/net/http/errors.hpp"
#include "common/net/http/message.hpp"

namespace bloomery::http {
namespace {

Result<std::string> decode(std::string_view text, bool plus_is_space) {
  if (std::ranges::none_of(text, [](char one) { return one == '%' || one == '+'; })) return std::string{text};
  const auto checked = boost::urls::make_pct_string_view(text);
  if (!checked) {
    return fail(ErrorCode::invalid_request,
                "{} in the URL has a % without two hex digits after it; write a % itself as %25",
                excerpt(text));
  }
  boost::urls::encoding_opts options;
  options.space_as_plus = plus_is_space;
  return checked->decode(options);
}

}  // namespace

Target split_target(std::string_view target) {
  std::string_view path = take_until('?', target);
  if (path.starts_with('/')) return {.path = path, .query = target};
  constexpr std::string_view before_host = "://";
  if (const auto scheme_end = path.find(before_host); scheme_end != path.npos) {
    path.remove_prefix(std::min(path.find('/', scheme_end + before_host.size()), path.size()));
  }
  return {.path = path, .query = target};
}

Result<std::string> decode_segment(std::string_view segment) { return decode(segment, false); }

Result<Parameter> decode_parameter(std::string_view name_and_value) {
  auto name = decode(take_until('=', name_and_value), true);
  if (!name) return fail(name.error());
  auto value = decode(name_and_value, true);
  if (!value) return fail(value.error());
  return Parameter{std::move(*name), std::move(*value)};
}

}  // namespace bloomery::http
