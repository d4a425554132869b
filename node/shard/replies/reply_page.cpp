#include "node/shard/replies/reply_page.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/protocol/key_batch.hpp"

namespace bloomery::node {
namespace {

constexpr std::size_t group_bytes = 8;
constexpr std::size_t client_number_bytes = 4;
constexpr std::size_t groups_per_word = 4;

void append_fixed(std::string& out, std::uint64_t value, std::size_t bytes) {
  out.append(reinterpret_cast<const char*>(&value), bytes);
}

void append_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

// A difference that wraps, with its sign in the lowest bit.
std::uint64_t to_zigzag(std::uint64_t step) { return (step << 1U) ^ (0 - (step >> 63U)); }
std::uint64_t from_zigzag(std::uint64_t coded) { return (coded >> 1U) ^ (0 - (coded & 1U)); }

std::uint64_t ticks_of(ShardTime time) { return static_cast<std::uint64_t>(time.count()); }

std::uint64_t bloom_bits(std::uint64_t group) {
  std::uint64_t bits = 0;
  for (unsigned shift = 40; shift < 64; shift += 6) bits |= std::uint64_t{1} << ((group >> shift) & 63U);
  return bits;
}

}  // namespace

ReplyKey ReplyKey::of(const Ticket& ticket, std::span<const filter::KeyHash> hashes) {
  if (!ticket.kept) return {false, ticket.id.high, ticket.id.low};
  return {true, bound_to(ticket.id, hashes).high, static_cast<std::uint32_t>(ticket.id.low)};
}

ReplyPage::Reader::Reader(bool kept, std::string_view bytes) : key{.kept = kept}, rest_(bytes) {
  if (!kept) key.group = take_fixed(group_bytes);
}

bool ReplyPage::Reader::next() {
  if (rest_.empty() || !good_) return false;
  if (key.kept) {
    key.group = take_fixed(group_bytes);
    key.number = take_fixed(client_number_bytes);
  } else {
    key.number += from_zigzag(take_varint());
  }
  until = ShardTime{static_cast<ShardTime::rep>(ticks_of(until) + from_zigzag(take_varint()))};
  reply = take(take_varint());
  return good_;
}

std::string_view ReplyPage::Reader::take(std::uint64_t bytes) {
  good_ = good_ && bytes <= rest_.size();
  if (!good_) return {};
  const std::string_view taken = rest_.substr(0, bytes);
  rest_.remove_prefix(bytes);
  return taken;
}

std::uint64_t ReplyPage::Reader::take_fixed(std::size_t bytes) {
  std::uint64_t value = 0;
  if (const std::string_view taken = take(bytes); good_) std::memcpy(&value, taken.data(), bytes);
  return value;
}

std::uint64_t ReplyPage::Reader::take_varint() {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
  good_ = false;
  return 0;
}

std::optional<ReplyPage> ReplyPage::parse(bool kept, std::string_view bytes) {
  ReplyPage page{kept};
  Reader reader{kept, bytes};
  while (reader.next()) page.note(reader.key, reader.until);
  if (!reader.read_all() || page.count_ == 0) return std::nullopt;
  page.bytes_ = bytes;
  return page;
}

void ReplyPage::append(const ReplyKey& key, ShardTime until, std::string_view reply) {
  if (kept_ || count_ == 0) append_fixed(bytes_, key.group, group_bytes);
  if (kept_) {
    append_fixed(bytes_, key.number, client_number_bytes);
  } else {
    append_varint(bytes_, to_zigzag(key.number - last_number_));
  }
  append_varint(bytes_, to_zigzag(ticks_of(until) - ticks_of(last_until_)));
  append_varint(bytes_, reply.size());
  bytes_.append(reply);
  note(key, until);

  if (!kept_) return;
  if (count_ <= bloom_.size() * groups_per_word) return add_to_bloom(key.group);
  bloom_.assign(std::bit_ceil(count_ / groups_per_word + 1), 0);
  for (Reader reader = read(); reader.next();) add_to_bloom(reader.key.group);
}

void ReplyPage::note(const ReplyKey& key, ShardTime until) {
  if (count_++ == 0) first_until_ = until;
  last_until_ = until;
  last_number_ = key.number;
  bounds_ = {std::max(bounds_.until, until), key.group, std::min(bounds_.least_serial, key.number),
             std::max(bounds_.most_serial, key.number)};
}

void ReplyPage::add_to_bloom(std::uint64_t group) {
  bloom_[group & (bloom_.size() - 1)] |= bloom_bits(group);
}

std::optional<ReplyMemory::Remembered> ReplyPage::find(const ReplyKey& key) const {
  if (!bloom_.empty() && (bloom_bits(key.group) & ~bloom_[key.group & (bloom_.size() - 1)]) != 0) {
    return std::nullopt;
  }
  return find_in(bytes_, key);
}

std::optional<ReplyMemory::Remembered> ReplyPage::find_in(std::string_view bytes, const ReplyKey& key) {
  std::optional<ReplyMemory::Remembered> found;
  for (Reader reader{key.kept, bytes}; reader.next();) {
    if (reader.key == key) found = {reader.until, std::string{reader.reply}};
  }
  return found;
}

std::vector<std::uint64_t> ReplyPage::groups() const {
  std::vector<std::uint64_t> groups;
  groups.reserve(count_);
  for (Reader reader = read(); reader.next();) groups.push_back(reader.key.group);
  return groups;
}

}  // namespace bloomery::node
