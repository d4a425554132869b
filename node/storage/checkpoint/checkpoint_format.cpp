#include "node/storage/checkpoint/checkpoint_format.hpp"

#include <cstring>

#include "node/storage/encoding.hpp"

namespace bloomery::node::checkpoint {
namespace {

constexpr char header_tag = 'h';
constexpr char page_tag = 'p';

using ByteOffset = std::uint16_t;
static_assert(filter::page_bytes <= 1U << 16U);
constexpr std::size_t listed_byte_size = sizeof(ByteOffset) + 1;

// Keys spread evenly, so a page's beginning shows whether a list pays, give or take this much.
constexpr std::size_t list_leeway = 256;

}  // namespace

std::uint64_t Header::bytes() const {
  return Partition::overhead_bytes + PartitionSums::of(id, layers, 0).bytes;
}

Partition Header::stub() const {
  Partition partition;
  partition.generation = generation;
  partition.goal = goal;
  partition.position = version.position;
  partition.set_rotation_due(rotation_due);
  return partition;
}

void Tally::move(PartitionId id, LogIndex from, LogIndex to) {
  const auto fingerprint = [id](LogIndex at) {
    return at == 0 ? 0 : checksum(header_key(id), codec::raw(at));
  };
  count = count - (from == 0 ? 0 : 1) + (to == 0 ? 0 : 1);
  digest += fingerprint(to) - fingerprint(from);
}

std::string catalog_entry_key(const std::string& name) { return catalog_entry_tag + name; }

std::string header_key(PartitionId id) { return make_key(partition_tag, id.filter, id.index, header_tag); }

std::string page_key(PartitionId id, const PageRef& page) {
  return make_key(partition_tag, id.filter, id.index, page_tag, page.id.layer, page.id.page,
                  page.slot ? 'b' : 'a');
}

std::string replies_key(std::uint32_t number) { return make_key(replies_tag, number); }

std::string summary_key() { return make_key(summary_tag); }

bool is_page_key(std::string_view key) {
  static const std::size_t length = page_key({}, {}).size();
  return key.size() == length && key.front() == partition_tag;
}

KeyRange only(const std::string& key) { return {key, key + '\0'}; }

KeyRange partition_keys(PartitionId id) {
  return {header_key(id), make_key(partition_tag, id.filter, id.index, char{page_tag + 1})};
}

KeyRange filter_keys(FilterId filter) {
  return {header_key({filter, 0}), partition_keys({filter, std::numeric_limits<std::uint32_t>::max()}).end};
}

std::string after_partition_of(std::string_view key) {
  return std::string{key.substr(0, 1 + sizeof(FilterId) + sizeof(std::uint32_t))} + char{page_tag + 1};
}

std::string pack_page(std::span<const std::byte> bits) {
  const std::string_view whole{reinterpret_cast<const char*>(bits.data()), bits.size()};
  std::string list;
  for (std::size_t first = 0; first < whole.size(); first += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &whole[first], sizeof word);
    for (std::size_t at = first; word != 0; word >>= 8U, ++at) {
      if (whole[at] == 0) continue;
      list += codec::raw(static_cast<ByteOffset>(at));
      list.push_back(whole[at]);
      if (list.size() > at / 2 + list_leeway) return std::string{whole};
    }
  }
  return list.empty() || list.size() > whole.size() / 2 ? std::string{whole} : list;
}

std::optional<std::string_view> unpack_page(std::string_view stored, std::size_t size, std::string& buffer) {
  if (stored.size() == size) return stored;
  if (stored.empty() || stored.size() > size || stored.size() % listed_byte_size != 0) return std::nullopt;
  buffer.assign(size, '\0');
  for (; !stored.empty(); stored.remove_prefix(listed_byte_size)) {
    ByteOffset offset = 0;
    std::memcpy(&offset, stored.data(), sizeof offset);
    if (offset >= size) return std::nullopt;
    buffer[offset] = stored[sizeof offset];
  }
  return buffer;
}

}  // namespace bloomery::node::checkpoint
