#include "router/service/keys/recalls.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace bloomery {
namespace {

using Answers = std::vector<filter::Answer>;

// The keys that a partition got, in the order of the request.
struct ParentShare {
  std::vector<std::uint32_t> keys;
  std::vector<filter::KeyHash> hashes;
};

std::map<std::uint32_t, ParentShare> shares_of_parents(const KnownFilter& filter, const SplitKeys& split) {
  std::vector<std::pair<std::uint32_t, filter::KeyHash>> keys(split.keys());  // each one's partition and hash
  std::uint32_t place = 0;
  for (const PartitionSlice& slice : split.slices) {
    for (std::uint32_t left = slice.keys; left > 0; --left, ++place)
      keys[position_of(split.positions, place)] = {slice.partition, split.hashes[place]};
  }
  std::map<std::uint32_t, ParentShare> shares;
  const std::uint32_t origins = filter.goal.partitions;
  for (std::uint32_t key = 0; key < keys.size(); ++key) {
    for (std::uint32_t half = keys[key].first; half >= origins;) {
      const Split& made_by = filter.split_that_made(half);
      if (!made_by.may_recall()) break;
      half = made_by.parent;
      ParentShare& share = shares[half];
      share.keys.push_back(key);
      share.hashes.push_back(keys[key].second);
    }
  }
  return shares;
}

}  // namespace

void recall_answers(ShardCalls& shards, const KnownFilter& filter, const SplitKeys& split,
                    const RequestContext& context, Done<Answers> done, std::function<void()> gone) {
  const auto shares =
      std::make_shared<const std::map<std::uint32_t, ParentShare>>(shares_of_parents(filter, split));
  if (shares->empty()) return done(Answers{});
  std::map<ShardId, request::Recall> requests;
  for (const auto& [parent, share] : *shares) {
    request::Recall& request = requests[filter.map.shard_of(parent)];
    request.filter = {filter.id, filter.generation};
    request.shares.push_back({parent, static_cast<std::uint32_t>(share.keys.size()),
                              recall_id(context.retry_id.value_or(RequestId{}), share.hashes)});
  }
  const auto fold = [shares, keys = split.keys()](Answers& earlier, const response::Recalled& found) {
    for (const auto& [parent, answers] : found.shares) {
      const auto share = shares->find(parent);
      if (share == shares->end() || share->second.keys.size() != answers.size()) continue;
      earlier.resize(keys, filter::Answer::unsettled);
      for (std::size_t at = 0; at < answers.size(); ++at) {
        if (answers[at] != filter::Answer::unsettled) earlier[share->second.keys[at]] = answers[at];
      }
    }
  };
  shards.ask_each(
      requests | std::views::keys, [&requests](ShardId shard) { return std::move(requests.at(shard)); },
      context, Answers{}, fold, std::move(done), std::move(gone));
}

}  // namespace bloomery
