#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "node/shard/shard_state.hpp"

namespace bloomery::test {

constexpr std::uint32_t shard_count = 2;

// Filter `id` is named "f<id>", and begins in shard 0.
[[nodiscard]] Descriptor describe(FilterId id, std::uint32_t partitions, filter::LayerGeometry layer);
[[nodiscard]] filter::LayerGeometry layer_of_pages(std::uint64_t pages);

// `count` keys that follow from `seed`, for one partition.
[[nodiscard]] command::Add add_keys(PartitionId partition, std::uint64_t seed, std::uint32_t count,
                                    Ticket ticket);

// The log of shard 0, and what applying it straight through gives.
class History {
 public:
  History() = default;
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  Response append(Command command, Duration later = 1ms);

  // Creates, drops, intents, fences, adds, growth and repeats of earlier requests.
  void append_random(std::uint64_t seed, std::size_t entries);

  [[nodiscard]] Ticket new_ticket(Duration lasting = 1s);
  [[nodiscard]] LogIndex last() const { return entries_.size(); }
  [[nodiscard]] const node::EntryPtr& entry(LogIndex index) const { return entries_.at(index - 1); }
  [[nodiscard]] const std::string& response(LogIndex index) const { return responses_.at(index - 1); }
  [[nodiscard]] std::uint64_t digest(LogIndex index) const { return digests_.at(index); }
  [[nodiscard]] const node::ShardState& state() const { return state_; }

  ProtocolVersion version = 0;  // of the entries that follow

 private:
  node::MemoryBudget budget_{std::uint64_t{1} << 40};
  node::ShardState state_{0, shard_count, budget_, {}};
  Epoch epoch_ = 1;
  std::uint64_t tickets_ = 0;
  std::vector<node::EntryPtr> entries_;
  std::vector<std::string> responses_;
  std::vector<std::uint64_t> digests_{state_.digest()};
};

// All that decides a shard's answers from now on: bits, counts, catalog, fences, and which replies are
// remembered until when. It must all be in memory.
[[nodiscard]] std::string essence(const node::ShardState& state);

}  // namespace bloomery::test
