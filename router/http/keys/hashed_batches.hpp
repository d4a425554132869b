#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/filter/core/answer.hpp"
#include "common/net/http/message.hpp"
#include "common/protocol/ids.hpp"

// What HTTP has to say of a batch of hashes: see docs/hashed-batches.md.
namespace bloomery::api {

constexpr std::string_view hashes_media_type = "application/vnd.bloomery.hashes";

[[nodiscard]] bool has_hashes(const http::Request& request);

// A bit for each answer, all of which are settled.
[[nodiscard]] http::Response bits_response(std::span<const filter::Answer> answers);

// A request with the token in `?resume=` is a repeat of the one that had this id.
[[nodiscard]] std::string resume_token(const RequestId& id);
[[nodiscard]] Result<RequestId> parse_resume_token(std::string_view token);

}  // namespace bloomery::api
