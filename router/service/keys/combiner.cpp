#include "router/service/keys/combiner.hpp"

#include <algorithm>
#include <utility>

namespace bloomery {
namespace {

// Larger calls gain nothing, and a node with the least memory still logs these at once.
constexpr std::size_t combined_keys = 16'384;
constexpr std::size_t combined_requests = 256;

constexpr Duration longest_hold = 1ms;

// A call gives up at the earliest of its requests' deadlines.
constexpr Duration deadline_spread = 20ms;

// A run of hashes that was moved to stand with its partition's others.
struct MovedRun {
  std::uint32_t partition = 0;
  std::uint32_t from = 0;
  std::uint32_t keys = 0;
};

// Gives each partition one slice, with its keys in their order. The runs come in their new order, or not at
// all if none has moved.
std::vector<MovedRun> sort_by_partition(KeyBatch& batch) {
  std::vector<MovedRun> runs;
  if (!std::ranges::is_sorted(batch.slices, {}, &PartitionSlice::partition)) {
    std::uint32_t first = 0;
    for (const PartitionSlice& slice : batch.slices)
      runs.push_back({slice.partition, std::exchange(first, first + slice.keys), slice.keys});
    std::ranges::stable_sort(runs, {}, &MovedRun::partition);
    std::vector<filter::KeyHash> hashes;
    hashes.reserve(batch.hashes.size());
    batch.slices.clear();
    for (const MovedRun& run : runs) {
      const Hashes moved = batch.hashes_of(run.from, run.keys);
      hashes.insert(hashes.end(), moved.begin(), moved.end());
      append_slice(batch.slices, {run.partition, run.keys});
    }
    batch.hashes = std::move(hashes);
  }
  return runs;
}

void undo_sort(std::span<const MovedRun> runs, std::vector<filter::Answer>& answers) {
  if (runs.empty()) return;
  const std::vector<filter::Answer> sorted = answers;
  auto next = sorted.begin();
  for (const MovedRun& run : runs) {
    std::copy_n(next, run.keys, answers.begin() + run.from);
    next += run.keys;
  }
}

bool says_only_yes_and_no(const response::Answers& given) {
  return !given.error && !given.moved && !given.oversized && given.rebuild == 0 && given.grown == 0 &&
         !filter::has_unsettled(given.answers);
}

}  // namespace

bool Combiner::Group::is_for(std::span<const PartitionSlice> slices) const {
  return std::ranges::equal(std::span{keys.slices}.first(partitions), slices, {}, &PartitionSlice::partition,
                            &PartitionSlice::partition);
}

Combiner::Seat Combiner::join(const KeyOperationInfo& operation, const Descriptor& filter, std::size_t keys,
                              Instant deadline, std::optional<std::uint64_t> quota_left) {
  if (keys > combined_keys / 2 ||
      !std::holds_alternative<std::type_identity<response::Answers>>(operation.reply))
    return {nullptr, {this}};
  const StreamId id{filter.id, filter.generation, filter.map_version(), &operation, quota_left};
  Stream& stream = streams_[id];
  stream.id = id;
  if (stream.waiting_keys + keys > combined_keys || stream.waiting == combined_requests) flush(stream);
  if (stream.waiting > 0 && std::chrono::abs(deadline - stream.deadline) > deadline_spread)
    return {nullptr, {this}};
  stream.deadline = stream.waiting > 0 ? std::min(deadline, stream.deadline) : deadline;
  stream.waiting_keys += keys;
  ++stream.waiting;
  stream.expected = std::max(stream.expected, ++stream.under_way);
  schedule(stream);
  return {&stream, {this}};
}

void Combiner::add(const Seat& seat, const SplitKeys& split, const ShardShare& share, Receiver& receiver) {
  Stream& stream = *seat;
  stream.groups.reserve(split.shares.size());
  const std::span<const PartitionSlice> slices = split.slices_of(share);
  auto group = std::ranges::lower_bound(stream.groups, share.shard, {}, &Group::shard);
  while (group != stream.groups.end() && group->shard == share.shard && !group->is_for(slices)) ++group;
  if (group == stream.groups.end() || group->shard != share.shard) {
    group =
        stream.groups.insert(group, {share.shard, slices.size(), {{stream.id.filter, stream.id.generation}}});
    const std::size_t members = std::min(stream.expected, combined_keys / stream.waiting_keys);
    group->keys.width = split.width;
    group->keys.quota_left = stream.id.quota_left;
    group->keys.hashes.reserve(members * share.keys * split.width);
    group->members.reserve(members);
  }
  for (const PartitionSlice& slice : slices) append_slice(group->keys.slices, slice);
  const Hashes hashes = split.hashes_of(share);
  group->keys.hashes.insert(group->keys.hashes.end(), hashes.begin(), hashes.end());
  group->members.push_back({&receiver, share.keys});
}

void Combiner::schedule(Stream& stream) {
  if (stream.due) return;
  bool holds = stream.id.operation->traits.is_write() && stream.waiting < stream.expected;
  if (holds && stream.waiting == 1) {
    // Nobody is coming back who has been away for longer than a hold.
    const Duration hold = std::min(longest_hold, stream.round_time);
    holds = hold > 0us && (stream.under_way > 1 || clock_.now() - stream.left_at < hold);
    if (holds) {
      defer_(hold, [this, id = stream.id, round = stream.round = ++rounds_] {
        const auto found = streams_.find(id);
        if (found != streams_.end() && found->second.round == round) flush(found->second);
      });
    }
  }
  if (holds) return;
  stream.due = true;
  due_.push_back(stream.id);
  if (due_.size() == 1) defer_(0us, [this] { flush_due(); });
}

void Combiner::flush_due() {
  for (const StreamId& id : due_) {
    if (const auto found = streams_.find(id); found != streams_.end() && found->second.due)
      flush(found->second);
  }
  due_.clear();
}

void Combiner::flush(Stream& stream) {
  stream.waiting = stream.waiting_keys = 0;
  stream.expected = stream.under_way;
  stream.round = 0;
  stream.due = false;
  if (stream.id.operation->traits.is_write()) stream.sent_at = clock_.now();
  for (Group& group : stream.groups) call(stream, std::move(group));
  stream.groups.clear();
}

void Combiner::call(const Stream& stream, Group group) {
  std::vector<MovedRun> runs = sort_by_partition(group.keys);
  auto share_out = [members = std::move(group.members), runs = std::move(runs),
                    keys = group.keys.size()](Response response) {
    auto* given = std::get_if<response::Answers>(&response);
    if (given == nullptr || given->answers.size() != keys) {
      // With no answers at all, none can be taken for a member's own.
      if (given != nullptr) given->answers.clear();
      for (const Member& member : members) member.receiver->on_response(Response{response});
      return;
    }
    undo_sort(runs, given->answers);
    const bool settled = says_only_yes_and_no(*given);
    const std::vector<filter::Answer> all = std::exchange(given->answers, {});
    std::size_t first = 0;
    for (const Member& member : members) {
      const auto own = std::span{all}.subspan(std::exchange(first, first + member.keys), member.keys);
      if (settled) {
        member.receiver->on_settled(own);
        continue;
      }
      response::Answers part = *given;
      given->grown = 0;  // it counts once
      part.answers.assign(own.begin(), own.end());
      member.receiver->on_response(std::move(part));
    }
  };
  client_.call(group.shard, stream.id.operation->make_request(std::move(group.keys)), std::nullopt,
               stream.deadline, std::move(share_out));
}

void Combiner::leave(Stream& stream) {
  if (--stream.under_way == 0 && stream.expected <= 1) {
    streams_.erase(streams_.find(stream.id));
  } else if (stream.id.operation->traits.is_write()) {
    stream.left_at = clock_.now();
    stream.round_time = stream.left_at - stream.sent_at;
  }
}

void Combiner::on_tick() {
  const Instant now = clock_.now();
  std::erase_if(streams_, [now](const auto& stream) {
    return stream.second.under_way == 0 && now - stream.second.left_at > longest_hold;
  });
}

}  // namespace bloomery
