#include "common/net/hello.hpp"

#include <optional>
#include <utility>

#include "common/base/codec.hpp"

namespace bloomery {
namespace {

constexpr std::string_view magic = "BLOOMERY";

std::string refusal_of(const Hello& self, const Result<Hello>& asked) {
  if (!asked) return asked.error().message;
  if (self.cluster == 0) return "this node has not joined a cluster yet";
  if (asked->cluster != self.cluster) {
    return fmt::format("this node is of cluster {:016x}, not {:016x}", self.cluster, asked->cluster);
  }
  if (asked->node != 0 && asked->node != self.node) {
    return fmt::format("this is node {:016x}, not {:016x}", self.node, asked->node);
  }
  return {};
}

}  // namespace

std::string encode_hello(const Hello& hello) {
  std::string frame{magic};
  codec::append(frame, protocol_version);
  codec::append(frame, hello);
  return frame;
}

Result<Hello> decode_hello(std::string_view frame) {
  constexpr std::size_t preamble_bytes = magic.size() + sizeof protocol_version;
  if (frame.size() < preamble_bytes || !frame.starts_with(magic)) {
    return fail(ErrorCode::incompatible, "the first frame is not a Bloomery hello");
  }
  const auto version = codec::decode<std::uint32_t>(frame.substr(magic.size(), sizeof protocol_version));
  if (version > protocol_version) {
    return fail(ErrorCode::incompatible,
                "protocol version {} is newer than version {}; upgrade the older process",
                version.value_or(0), protocol_version);
  }
  std::optional<Hello> hello = codec::decode<Hello>(frame.substr(preamble_bytes));
  if (version != protocol_version || !hello) return fail(ErrorCode::incompatible, "the hello is malformed");
  return std::move(*hello);
}

Hello answer_hello(const Hello& self, std::string_view frame) {
  return {.cluster = self.cluster, .node = self.node, .refusal = refusal_of(self, decode_hello(frame))};
}

}  // namespace bloomery
