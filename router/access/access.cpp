#include "router/access/access.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/base/quote.hpp"

namespace bloomery {
namespace {

// Its copies count no references, which all loops would contend for.
std::shared_ptr<const Grant> lasting(const Grant& grant) { return {std::shared_ptr<void>{}, &grant}; }

}  // namespace

std::vector<std::string_view> names_of(Rights rights) {
  std::vector<std::string_view> names;
  for (std::size_t bit = 0; bit < right_names.size(); ++bit) {
    if ((rights & right_at(bit)) != Rights::none) names.push_back(right_names.at(bit));
  }
  return names;
}

Access::Access(std::shared_ptr<const Grant> grant, Rights rights)
    : grant_(std::move(grant)), rights_((rights & Rights::admin) != Rights::none ? Rights::any : rights) {}

Access Access::full() {
  static const Grant anyone{.id = 1};
  return {lasting(anyone), Rights::admin};
}

Access Access::of_token_flag() {
  static const Grant flag{.name = "--token", .id = 2};
  return {lasting(flag), Rights::admin};
}

Access Access::of_read_token_flag() {
  static const Grant flag{.name = "--read-token", .id = 3};
  return {lasting(flag), reading_rights};
}

const Grant& Access::grant() const {
  static const Grant nobody{.prefixes = {}};
  return grant_ ? *grant_ : nobody;
}

bool Access::sees(std::string_view name) const {
  return std::ranges::any_of(grant().prefixes,
                             [name](std::string_view own) { return name.starts_with(own); });
}

std::vector<std::string> Access::within(std::string_view prefix) const {
  if (sees(prefix)) return {std::string{prefix}};
  std::vector<std::string> longer = grant().prefixes;
  std::erase_if(longer, [prefix](const std::string& own) { return !own.starts_with(prefix); });
  return longer;
}

Result<void> Access::allow(Rights needed) const {
  if (can(needed)) return {};
  if (is_nobody()) return fail(ErrorCode::unauthorized, "the token is wrong, or has been revoked");
  return fail(ErrorCode::forbidden, "this needs the right {}, and the token has only {}",
              fmt::join(names_of(needed), " or "),
              rights_ == Rights::none ? "rights that this read-only server does not give"
                                      : fmt::to_string(fmt::join(names_of(rights_), ", ")));
}

Result<void> Access::allow_name(std::string_view name) const {
  if (sees(name)) return {};
  constexpr std::size_t most_shown = 3;
  const std::vector<std::string>& own = grant().prefixes;
  std::string shown;
  for (std::size_t at = 0; at < std::min(own.size(), most_shown); ++at)
    shown += (at > 0 ? " or " : "") + quote(own[at]);
  return fail(ErrorCode::forbidden, "the token is not for {}; its names start with {}{}", quote(name), shown,
              own.size() > most_shown ? ", among others" : "");
}

std::vector<std::string> disjoint_prefixes(std::vector<std::string> prefixes) {
  if (prefixes.empty()) return {""};
  std::ranges::sort(prefixes);
  std::vector<std::string> shortest;
  for (std::string& prefix : prefixes) {
    if (shortest.empty() || !prefix.starts_with(shortest.back())) shortest.push_back(std::move(prefix));
  }
  return shortest;
}

}  // namespace bloomery
