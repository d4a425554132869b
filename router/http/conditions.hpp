#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/net/http/message.hpp"
#include "router/service/transfer/exports.hpp"

namespace bloomery::api {

// The ETag of a description is the filter's id. That of an export also has its revision. No two files that
// hold a time have the same bytes, so their tags end in a random part. Comparisons pass over it, since the
// keys and the times at which they leave are the same.
[[nodiscard]] std::string entity_tag(FilterId id);
[[nodiscard]] std::string entity_tag(const Export& source);

// Empty unless it is 16 hex digits.
[[nodiscard]] std::optional<std::uint64_t> parse_id(std::string_view text);

// A request's If-Match and If-None-Match (RFC 9110, section 13.1), for every route.
class Conditions {
 public:
  // Empty if the request has neither.
  [[nodiscard]] static std::optional<Conditions> of(const http::Request& request);

  // For a route of one filter, which the router tests as part of the action.
  [[nodiscard]] Precondition precondition() const;

  // For a route that changes something else, which has no tag.
  [[nodiscard]] std::optional<Error> untagged_refusal() const;

  // What the response to a GET becomes: itself, 304 or 412. With `of_filter`, precondition() has held.
  [[nodiscard]] http::Response apply(http::Response response, bool of_filter,
                                     std::optional<std::uint64_t> file_version = std::nullopt) const;

  // Whether If-None-Match names an export by its file's version, as "xxh3:…".
  [[nodiscard]] bool names_file_version() const { return none_match_ && !none_match_->file_versions.empty(); }

 private:
  struct Tag {
    FilterId id = 0;
    std::optional<std::uint64_t> revision;

    bool operator==(const Tag&) const = default;
  };

  // Without the tags that are not ours, which match nothing.
  struct TagList {
    bool any = false;
    std::vector<Tag> tags;
    std::vector<std::uint64_t> file_versions;

    void take(std::string_view value, bool weak_too);
    [[nodiscard]] bool has(const std::optional<Tag>& tag) const;
  };

  [[nodiscard]] static std::optional<Tag> parse_tag(std::string_view text);

  bool is_get_ = false;
  std::optional<TagList> match_;
  std::optional<TagList> none_match_;
};

}  // namespace bloomery::api
