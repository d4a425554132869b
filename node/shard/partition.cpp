#include "node/shard/partition.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "common/filter/merge.hpp"

namespace bloomery::node {
namespace {

using filter::Answer;

// A remembered reply is one of these, then a bit or a byte for each key.
enum class Packing : char { bits, bytes };

std::string pack_bits(std::span<const Answer> answers) {
  std::string packed(1 + (answers.size() + 7) / 8, static_cast<char>(Packing::bits));
  for (std::size_t first = 0; first < answers.size(); first += 8) {
    std::uint64_t eight = 0;
    if (answers.size() - first >= 8) {
      std::memcpy(&eight, &answers[first], 8);
    } else {
      std::memcpy(&eight, &answers[first], answers.size() - first);
    }
    // The product gathers the low bit of each byte in its top byte.
    packed[1 + first / 8] = static_cast<char>((eight * 0x0102040810204080U) >> 56U);
  }
  return packed;
}

std::string pack_bytes(std::span<const Answer> answers) {
  std::string packed{static_cast<char>(Packing::bytes)};
  return packed.append(reinterpret_cast<const char*>(answers.data()), answers.size());
}

// False if `packed` is the reply to a batch of another size.
bool unpack(std::string_view packed, std::span<Answer> answers) {
  const bool bits = packed.starts_with(static_cast<char>(Packing::bits));
  if (packed.size() != 1 + (bits ? (answers.size() + 7) / 8 : answers.size())) return false;
  for (std::size_t key = 0; key < answers.size(); ++key) {
    const auto byte = static_cast<unsigned char>(packed[1 + (bits ? key / 8 : key)]);
    answers[key] = static_cast<Answer>(bits ? (byte >> (key % 8)) & 1U : byte);
  }
  return true;
}

std::size_t add_unsettled(filter::Bloom& bloom, std::span<const filter::KeyHash> hashes,
                          std::span<Answer> answers) {
  std::vector<filter::KeyHash> open;
  const std::size_t width = filter::hash_width(bloom.type());
  for (std::size_t hash = 0; hash < hashes.size(); ++hash) {
    if (answers[hash / width] == Answer::unsettled) open.push_back(hashes[hash]);
  }
  std::vector<Answer> fresh(open.size() / width);
  const std::size_t unsettled = bloom.add(open, fresh);
  auto next = fresh.begin();
  for (Answer& answer : answers) {
    if (answer == Answer::unsettled) answer = *next++;
  }
  return unsettled;
}

std::optional<ShardTime> next_rotation(const filter::Goal& goal, ShardTime now) {
  if (goal.type != filter::Type::rolling) return std::nullopt;
  return now + Duration{std::chrono::seconds{goal.window_seconds}} / filter::rotations_per_window;
}

}  // namespace

const ReplyMemory& Partition::replies() const {
  static const ReplyMemory none;
  return timed_ ? timed_->replies : none;
}

void Partition::set_replies(ReplyMemory replies) {
  timed().replies = std::move(replies);
  drop_timed_if_empty();
}

void Partition::sweep(ShardTime now) {
  timed().replies.sweep(now);
  drop_timed_if_empty();
}

void Partition::set_rotation_due(std::optional<ShardTime> due) {
  if (due == rotation_due()) return;
  timed().rotation_due = due;
  drop_timed_if_empty();
}

Partition::Timed& Partition::timed() {
  if (!timed_) timed_ = std::make_unique<Timed>();
  return *timed_;
}

void Partition::drop_timed_if_empty() {
  if (timed_->replies.bytes() == 0 && !timed_->rotation_due) timed_.reset();
}

void Partition::add(const Ticket& ticket, ShardTime now, std::span<const filter::KeyHash> hashes,
                    std::span<Answer> answers) {
  const std::string* earlier = replies().find(ticket.id, now);
  const std::size_t unsettled = earlier != nullptr && unpack(*earlier, answers)
                                    ? add_unsettled(bloom, hashes, answers)
                                    : bloom.add(hashes, answers);
  timed().replies.remember(ticket, unsettled == 0 ? pack_bits(answers) : pack_bytes(answers));
  if (!rotation_due()) set_rotation_due(next_rotation(goal, now));
}

void Partition::remove(const Ticket& ticket, ShardTime now, std::span<const filter::KeyHash> hashes,
                       std::span<Answer> answers) {
  if (const std::string* first = replies().find(ticket.id, now);
      first == nullptr || !unpack(*first, answers)) {
    bloom.remove(hashes, answers);
  }
  timed().replies.remember(ticket, pack_bits(answers));
}

bool Partition::unite(const Ticket& ticket, ShardTime now, const filter::Piece& piece) {
  if (replies().find(ticket.id, now) == nullptr && !filter::unite_piece(bloom, piece)) return false;
  timed().replies.remember(ticket, {});
  return true;
}

void Partition::load(ShardTime now, const filter::Piece& piece) {
  filter::merge_piece(bloom, piece);
  // The piece may have brought a rotation with it, and may know when its newest generation ends.
  const bool knows = piece.rotates_in > 0ms && piece.layers.back().generation == bloom.generation();
  set_rotation_due(knows ? now + piece.rotates_in : next_rotation(goal, now));
}

void Partition::rotate(ShardTime now) {
  bloom.rotate();
  // An empty one has nothing to forget, so an idle filter soon costs no more entries.
  const bool empty = std::ranges::all_of(bloom.layers(), [](const auto& layer) { return layer.count == 0; });
  set_rotation_due(empty ? std::nullopt : next_rotation(goal, now));
}

}  // namespace bloomery::node
