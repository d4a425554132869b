#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/filter/core/geometry.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery::node {

// Of all that a data directory holds.
constexpr std::uint32_t data_format_version = 2;

// The command that a data directory belongs to.
enum class Mode : std::uint8_t { serve, node };

// Those of a directory of `serve`.
constexpr std::uint32_t serve_shards = 64;

// Stored format: add at the end.
struct Identity {
  Mode mode = Mode::serve;
  NodeId node = 0;
  ClusterId cluster = 0;  // 0 until it is set, and so is `shards`
  std::uint32_t shards = 0;
  std::uint32_t filter_format = filter::format_version;  // of the stored bits (R1)
};

[[nodiscard]] std::string encode_identity(const Identity& identity);

// The message continues a sentence about the directory.
[[nodiscard]] Result<Identity> decode_identity(std::string_view bytes);

}  // namespace bloomery::node
