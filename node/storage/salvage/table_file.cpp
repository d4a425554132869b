#include "node/storage/salvage/table_file.hpp"

#include <cstring>
#include <string>

namespace bloomery::node::table {
namespace {

constexpr std::size_t footer_bytes = 53;
constexpr std::size_t key_trailer_bytes = 8;  // the sequence number, above a byte for the type
constexpr std::size_t longest_key_bytes = 4096;

enum ValueType : std::uint8_t { deletion = 0, plain_value = 1, range_deletion = 0xf, blob_index = 0x11 };

// Once it has run out, it is no longer `good` and gives zeros.
struct Cursor {
  std::string_view rest;
  bool good = true;

  std::string_view bytes(std::uint64_t count) {
    good = good && count <= rest.size();
    const std::string_view taken = good ? rest.substr(0, count) : std::string_view{};
    rest.remove_prefix(taken.size());
    return taken;
  }

  std::uint64_t varint() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::string_view next = bytes(1);
      if (next.empty()) return 0;
      const auto byte = static_cast<unsigned char>(next.front());
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) break;
    }
    return number;
  }

  // The entries of the block whose offset and size come next. They end where its restart points begin.
  Cursor block_in(std::string_view file) {
    Cursor whole{file};
    whole.bytes(varint());
    const std::string_view block = whole.bytes(varint());
    std::uint32_t restarts = 0;
    if (!good || block.size() < sizeof restarts) return {{}, false};
    std::memcpy(&restarts, &block[block.size() - sizeof restarts], sizeof restarts);
    const std::uint64_t tail = (std::uint64_t{restarts} + 1) * sizeof restarts;
    return tail > block.size() ? Cursor{{}, false} : Cursor{block.substr(0, block.size() - tail)};
  }
};

template <class Visit>
bool for_each_entry(Cursor block, Visit visit) {
  std::string key;
  bool sound = true;
  while (block.good && !block.rest.empty()) {
    const std::uint64_t shared = block.varint();
    const std::uint64_t own = block.varint();
    const std::uint64_t value_bytes = block.varint();
    if (shared > key.size() || own > longest_key_bytes - shared) return false;
    key.resize(shared);
    key += block.bytes(own);
    const std::string_view value = block.bytes(value_bytes);
    sound = block.good && visit(key, value) && sound;
  }
  return block.good && sound;
}

bool read_block(Cursor block, const std::function<void(const Change&)>& visit) {
  return for_each_entry(block, [&visit](std::string_view key, std::string_view value) {
    if (key.size() < key_trailer_bytes) return false;
    std::uint64_t trailer = 0;
    std::memcpy(&trailer, &key[key.size() - key_trailer_bytes], sizeof trailer);
    Change change{
        .key = key.substr(0, key.size() - key_trailer_bytes), .sequence = trailer >> 8U, .operand = value};
    switch (trailer & 0xffU) {
      case plain_value:
        break;
      case deletion:
        change.kind = Change::Kind::erase;
        break;
      case range_deletion:
        change.kind = Change::Kind::erase_range;
        break;
      case blob_index: {
        Cursor index{value};
        index.bytes(1);
        change.blob = BlobPlace{index.varint(), index.varint(), index.varint()};
        break;
      }
      default:
        return false;
    }
    visit(change);
    return true;
  });
}

}  // namespace

bool read_changes(std::string_view file, const std::function<void(const Change&)>& visit) {
  if (file.size() < footer_bytes) return false;
  Cursor footer{file.substr(file.size() - footer_bytes + 1)};
  const Cursor names = footer.block_in(file);
  Cursor index = footer.block_in(file);

  bool sound = for_each_entry(names, [&](std::string_view name, std::string_view place) {
    return name != "rocksdb.range_del" || read_block(Cursor{place}.block_in(file), visit);
  });
  // An entry of the index shares nothing with the one before, and does not give its value's length.
  for (std::size_t unread = file.size(); index.good && !index.rest.empty();) {
    index.varint();
    index.bytes(index.varint());
    const Cursor block = index.block_in(file);
    if (block.rest.size() > unread) return false;
    unread -= block.rest.size();
    sound = read_block(block, visit) && sound;
  }
  return sound && index.good;
}

}  // namespace bloomery::node::table
