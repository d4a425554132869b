// The first byte is the size of a read; the rest is what a peer sent.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/net/frame_buffers.hpp"
#include "common/net/handshake.hpp"
#include "common/wire/codec.hpp"

using namespace bloomery;

namespace {

void check_as_hello(std::string_view frame) {
  const Result<Hello> hello = decode_hello(frame);
  INVARIANT(!hello || decode_hello(encode_hello(*hello, version_of_hello(frame))).value() == *hello);
  const Handshake::Step step = Handshake{Handshake::Side::listener, 0xc1, 7, {}, ""}.on_frame(frame);
  INVARIANT(step.accepted == (hello && hello->cluster == 0xc1 && (hello->node == 0 || hello->node == 7) &&
                              hello->challenge.empty()));
  INVARIANT(step.accepted == step.failure.empty() && step.reply.size() <= hello_bytes);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::size_t read_bytes = 1 + (std::size_t{data[0]} * data[0]);
  const std::string_view stream{reinterpret_cast<const char*>(data) + 1, size - 1};

  std::array guarded{Handshake{Handshake::Side::listener, 0xc1, 7, {"secret"}, ""},
                     Handshake{Handshake::Side::dialler, 0xc1, 7, {"secret"}, ""}};
  FrameParser parser;
  std::string rewritten;
  for (std::string_view rest = stream; !rest.empty();) {
    const std::span<char> space = parser.space();
    const std::size_t bytes = rest.copy(space.data(), std::min(space.size(), read_bytes));
    parser.received(bytes);
    rest.remove_prefix(bytes);
    INVARIANT(parser.capacity() <= std::max(2 * stream.size(), 16 * limits::kib));

    auto frame = parser.next(limits::frame_bytes);
    for (; frame && frame->has_value(); frame = parser.next(limits::frame_bytes)) {
      check_as_hello(**frame);
      for (Handshake& side : guarded) INVARIANT(!side.on_frame(**frame).accepted);
      rewritten += codec::with_length(**frame);
    }
    if (!frame) break;
  }

  INVARIANT(stream.starts_with(rewritten));
  const std::string_view left = stream.substr(rewritten.size());
  INVARIANT(left.size() < 4 || codec::from_raw<std::uint32_t>(left.substr(0, 4)) > left.size() - 4);
  return 0;
}
