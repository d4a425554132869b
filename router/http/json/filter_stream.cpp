#include "router/http/json/filter_stream.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::api {

FilterStreamReader::Item FilterStreamReader::read(std::string_view& input) {
  if (left_ > 0 && !input.empty()) {
    const std::string_view bytes = input.substr(0, std::min<std::uint64_t>(left_, input.size()));
    input.remove_prefix(bytes.size());
    left_ -= bytes.size();
    return Chunk{bytes, left_ == 0};
  }
  const auto bad_line = [this](std::string_view cause) {
    return make_error(ErrorCode::invalid_request, "the line of filter {} {}", lines_ + 1, cause);
  };
  while (!input.empty()) {
    const std::size_t end = input.find('\n');
    if (line_.size() + std::min(end, input.size()) > longest_line)
      return bad_line(fmt::format("has over {} bytes", longest_line));
    line_ += http::take_until('\n', input);
    if (end == std::string_view::npos) break;
    const std::string line = std::exchange(line_, {});
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    Json fields = Json::parse(line, nullptr, false);
    if (!fields.is_object()) return bad_line(R"(is not a JSON object such as {"name":"users","bytes":977})");
    if (const auto bytes = fields.find("bytes"); bytes != fields.end()) {
      if (!bytes->is_number_unsigned()) return bad_line("must have a whole number as its bytes");
      left_ = bytes->get<std::uint64_t>();
    }
    ++lines_;
    return Head{std::move(fields), left_};
  }
  return Hungry{};
}

Result<void> FilterStreamReader::finish() const {
  if (left_ > 0)
    return fail(ErrorCode::invalid_request, "the body lacks the last {} bytes of filter {}", left_, lines_);
  if (line_.find_first_not_of(" \t\r") == std::string::npos) return {};
  return fail(ErrorCode::invalid_request, "the body ends within the line of filter {}", lines_ + 1);
}

std::string stream_line(const Json& fields) { return json_response(fields).body + '\n'; }

}  // namespace bloomery::api
