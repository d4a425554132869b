#pragma once

#include <string>
#include <string_view>

#include "common/net/http/message.hpp"
#include "common/net/http/request_reader.hpp"

namespace bloomery::http {

// Replaces `head` with the status line and headers of `response`, up to and including the empty line.
void write_head(const Response& response, const Framing& framing, std::string_view date, std::string& head);

// Makes a chunk of `piece`, which is to be sent after `before`. An empty one is the last.
void frame_chunk(std::string& before, std::string& piece);

// Now, as the Date header spells it.
[[nodiscard]] std::string current_date();

}  // namespace bloomery::http
