#include "node/shard/partition.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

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
  for (std::size_t key = 0; key < hashes.size(); ++key) {
    if (answers[key] == Answer::unsettled) open.push_back(hashes[key]);
  }
  std::vector<Answer> fresh(open.size());
  const std::size_t unsettled = bloom.add(open, fresh);
  auto next = fresh.begin();
  for (Answer& answer : answers) {
    if (answer == Answer::unsettled) answer = *next++;
  }
  return unsettled;
}

}  // namespace

void Partition::add(const Ticket& ticket, ShardTime now, std::span<const filter::KeyHash> hashes,
                    std::span<Answer> answers) {
  const std::string* earlier = replies.find(ticket.id, now);
  const std::size_t unsettled = earlier != nullptr && unpack(*earlier, answers)
                                    ? add_unsettled(bloom, hashes, answers)
                                    : bloom.add(hashes, answers);
  replies.remember(ticket, unsettled == 0 ? pack_bits(answers) : pack_bytes(answers));
}

double Partition::estimated_error_rate() const {
  double rate = 0;
  for (const filter::LayerState& layer : bloom.layers()) {
    rate += (1 - rate) * filter::estimated_error_rate(layer.geometry, layer.count);
  }
  return rate;
}

std::uint64_t Partition::count() const {
  std::uint64_t count = 0;
  for (const filter::LayerState& layer : bloom.layers()) count += layer.count;
  return count;
}

}  // namespace bloomery::node
