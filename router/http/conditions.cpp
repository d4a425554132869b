#include "router/http/conditions.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "common/base/random.hpp"
#include "common/net/http/errors.hpp"

namespace bloomery::api {
namespace {

Error unmatched() {
  return {ErrorCode::precondition_failed, "If-Match lacks the ETag of this resource, or it has none"};
}

// A tag is taken with or without them, since a shell easily takes them away.
std::string_view without_quotes(std::string_view tag) {
  return tag.size() >= 2 && tag.starts_with('"') && tag.ends_with('"') ? tag.substr(1, tag.size() - 2) : tag;
}

std::optional<std::uint64_t> parse_file_version(std::string_view tag) {
  tag = without_quotes(tag);
  return http::equal_ignoring_case(http::take_until(':', tag), "xxh3") ? parse_id(tag) : std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> parse_id(std::string_view text) {
  std::uint64_t number = 0;
  const char* end = text.data() + text.size();
  if (text.size() != 16 || std::from_chars(text.data(), end, number, 16).ptr != end) return std::nullopt;
  return number;
}

std::string entity_tag(FilterId id) { return fmt::format("\"{:016x}\"", id); }

std::string entity_tag(const Export& source) {
  return fmt::format("\"{:016x}-{:016x}{}\"", source.descriptor().id, source.revision(),
                     source.header().exported_at ? fmt::format("-{:x}", random_id()) : "");
}

std::optional<Conditions::Tag> Conditions::parse_tag(std::string_view text) {
  text = without_quotes(text);
  if (const auto id = parse_id(text)) return Tag{*id};
  const auto id = parse_id(http::take_until('-', text));
  const auto revision = parse_id(http::take_until('-', text));
  if (!id || !revision) return std::nullopt;
  return Tag{*id, revision};
}

void Conditions::TagList::take(std::string_view value, bool weak_too) {
  while (!value.empty()) {
    std::string_view text = http::trimmed(http::take_until(',', value));
    any = any || text == "*";
    if (weak_too && text.starts_with("W/")) text.remove_prefix(2);
    if (const auto tag = parse_tag(text)) tags.push_back(*tag);
    if (const auto version = parse_file_version(text)) file_versions.push_back(*version);
  }
}

bool Conditions::TagList::has(const std::optional<Tag>& tag) const {
  return any || (tag && std::ranges::count(tags, *tag) > 0);
}

std::optional<Conditions> Conditions::of(const http::Request& request) {
  if (!request.header("If-Match") && !request.header("If-None-Match")) return std::nullopt;
  Conditions conditions;
  conditions.is_get_ = request.method == "GET";
  for (const auto& [name, value] : request.headers) {
    const bool none = http::equal_ignoring_case(name, "If-None-Match");
    if (!none && !http::equal_ignoring_case(name, "If-Match")) continue;
    std::optional<TagList>& list = none ? conditions.none_match_ : conditions.match_;
    if (!list) list = TagList{};
    list->take(value, none);
  }
  return conditions;
}

Precondition Conditions::precondition() const {
  // An export's tag says that no key has come since, and no write can make sure of that.
  const auto ids_in = [this](const TagList& list) {
    std::vector<FilterId> ids;
    for (const Tag& tag : list.tags) {
      if (is_get_ || !tag.revision) ids.push_back(tag.id);
    }
    return ids;
  };
  Precondition precondition;
  if (match_) {
    precondition.must_exist = true;
    if (!match_->any) precondition.only_ids = ids_in(*match_);
  }
  if (none_match_ && !is_get_) {
    precondition.must_be_free = none_match_->any;
    precondition.except_ids = ids_in(*none_match_);
  }
  return precondition;
}

std::optional<Error> Conditions::untagged_refusal() const {
  if (match_ && !match_->any) return unmatched();
  if (!none_match_ || !none_match_->any) return std::nullopt;
  return Error{ErrorCode::precondition_failed, "If-None-Match is *, and this resource exists"};
}

http::Response Conditions::apply(http::Response response, bool of_filter,
                                 std::optional<std::uint64_t> file_version) const {
  if (response.status / 100 != 2) return response;
  std::optional<Tag> current;
  for (const auto& [name, value] : response.headers) {
    if (name == "ETag") current = parse_tag(value);
  }
  if (match_ && !match_->has(current) && !(current ? match_->has(Tag{current->id}) : of_filter)) {
    return http::error_response(unmatched());
  }
  if (!none_match_) return response;
  const bool has_file = file_version && std::ranges::count(none_match_->file_versions, *file_version) > 0;
  if (!has_file && !none_match_->has(current)) return response;
  return {.status = 304, .headers = std::move(response.headers), .cache_control = response.cache_control};
}

}  // namespace bloomery::api
