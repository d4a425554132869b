#include "router/http/working_memory.hpp"

#include "common/base/count_bytes.hpp"
#include "common/base/limits.hpp"
#include "common/net/http/target.hpp"
#include "router/service/keys/key_requests.hpp"

namespace bloomery::api {
namespace {

// The copies of one piece on its way between a shard and the client, or another shard.
constexpr std::size_t transfer_bytes = 2 * limits::mib;

}  // namespace

std::size_t working_bytes(const http::Request& request) {
  const auto [path, query] = http::split_target(request.target);
  if (request.upload != nullptr || path.ends_with("/export") || path.ends_with("/merge"))
    return transfer_bytes;
  const std::string_view body = request.body;
  if (body.empty()) return 0;

  const bool lines = http::is_plain_text(request);
  const char separator = lines ? '\n' : ',';
  const std::size_t keys = 1 + count_bytes(body, [separator](char byte) { return byte == separator; });
  const bool respelt = !query.empty() || (!lines && body.find('\\') != body.npos);
  return KeyRequests::bytes_for(keys) + (respelt ? body.size() : 0);
}

}  // namespace bloomery::api
