#include "node/storage/identity.hpp"

#include "common/base/limits.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

constexpr std::string_view magic = "bloomery";

}  // namespace

std::string encode_identity(const Identity& identity) {
  const std::string head = std::string{magic} + codec::raw(data_format_version);
  return head + seal(head, identity);
}

Result<Identity> decode_identity(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, magic.size() + sizeof data_format_version);
  const auto version =
      head.starts_with(magic) ? codec::from_raw<std::uint32_t>(head.substr(magic.size())) : std::nullopt;
  if (version > data_format_version) {
    for (std::uint32_t known = 1; known <= data_format_version; ++known) {
      if (!unseal_bytes(std::string{magic} + codec::raw(known), bytes.substr(head.size()))) continue;
      return fail(
          ErrorCode::unavailable,
          "is damaged: its identity file says that it has format {}, but has the checksum of format {}",
          *version, known);
    }
    return fail(ErrorCode::incompatible,
                "has format {}, and this version reads format {}; use a newer bloomery", *version,
                data_format_version);
  }
  const std::optional<Identity> identity = unseal<Identity>(head, bytes.substr(head.size()));
  if (!version || !identity || identity->mode > Mode::node || identity->node == 0 ||
      identity->shards > limits::shards) {
    return fail(ErrorCode::unavailable, "is damaged: its identity file is corrupt");
  }
  if (identity->filter_format != filter::format_version) {
    return fail(ErrorCode::incompatible,
                "holds filters of format {}, and this version reads filters of format {}; use the bloomery "
                "that wrote it",
                identity->filter_format, filter::format_version);
  }
  return *identity;
}

}  // namespace bloomery::node
