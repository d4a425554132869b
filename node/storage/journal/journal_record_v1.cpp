#include "node/storage/encoding.hpp"
#include "node/storage/journal/journal_record.hpp"

namespace bloomery::node::journal::v1 {
namespace {

struct RecordHead {
  std::uint64_t number = 0;
  std::uint64_t bytes = 0;  // of the sealed writes that follow
  std::uint64_t check = 0;  // of these two
};

std::optional<RecordHead> head_in(std::string_view block, std::uint64_t salt) {
  const auto head = codec::from_raw<RecordHead>(block.substr(0, sizeof(RecordHead)));
  if (!head || head->check != checksum(make_key(salt, head->number), codec::raw(head->bytes)))
    return std::nullopt;
  return head;
}

}  // namespace

Stored<Found> read_record(File& file, std::uint64_t offset, RecordId id, std::string& buffer) {
  if (Stored<void> got = file.read(offset, sizeof(RecordHead), buffer); !got)
    return tl::unexpected{got.error()};
  const std::optional<RecordHead> head = head_in(buffer, id.salt);
  if (!head || head->number != id.number) return Found{};
  return file.read(offset + sizeof(RecordHead), head->bytes, buffer).map([&] {
    if (!unseal_bytes(make_key(id.salt, id.number), buffer)) return Found{};
    return Found{Found::State::whole, in_whole_blocks(sizeof(RecordHead) + head->bytes), buffer};
  });
}

std::optional<std::uint64_t> number_in(std::string_view block, std::uint64_t salt) {
  const std::optional<RecordHead> head = head_in(block, salt);
  return head ? std::optional{head->number} : std::nullopt;
}

}  // namespace bloomery::node::journal::v1
