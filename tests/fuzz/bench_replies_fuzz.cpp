// The input is what a server sends to bloomery-bench. How it is cut into pieces must not change the reply.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "bench/client/protocol.hpp"
#include "common/base/invariant.hpp"

using namespace bloomery;
using namespace bloomery::bench;

namespace {

std::optional<Reply> read_in_pieces(const Protocol& protocol, std::string_view bytes, std::size_t size) {
  const auto reader = protocol.reader();
  Reply reply;
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    const std::string piece{bytes.substr(at, size)};
    const Result<bool> is_whole = reader->read(piece, reply);
    if (!is_whole) break;
    if (*is_whole) return reply;
  }
  return std::nullopt;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes{reinterpret_cast<const char*>(data), size};
  for (const auto& protocol : {http_protocol({}), resp_protocol({})}) {
    const std::optional<Reply> whole = read_in_pieces(*protocol, bytes, size);
    for (const std::size_t piece : {1, 7}) {
      const std::optional<Reply> cut = read_in_pieces(*protocol, bytes, piece);
      if (whole && cut) INVARIANT(cut->answers == whole->answers && cut->error == whole->error);
    }
  }
  return 0;
}
