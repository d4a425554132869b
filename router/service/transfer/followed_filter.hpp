#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "router/service/descriptor_cache.hpp"

namespace bloomery {

// What exports, imports and merges share.
struct TransferTools {
  ShardCalls& shards;
  DescriptorCache& descriptors;
  std::uint32_t piece_pages;

  // About what one call carries at most, and what is gathered for all the calls that go out together. A
  // cluster of version 1 takes one piece at a time.
  [[nodiscard]] std::uint64_t call_bytes() const {
    return std::uint64_t{2} * piece_pages * filter::page_bytes;
  }
  [[nodiscard]] std::uint64_t round_bytes() const { return shards.view().version < 2 ? 0 : 4 * call_bytes(); }
};

// One filter, under one name, for as long as a transfer lasts. Each call has the whole timeout.
class FollowedFilter {
 public:
  // `if_gone` is the error once the name leads to it no more.
  FollowedFilter(const TransferTools& tools, SharedDescriptor filter, Access access, Error if_gone)
      : tools_(tools), filter_(std::move(filter)), access_(std::move(access)), if_gone_(std::move(if_gone)) {}

  // The same, for the router of another event loop.
  [[nodiscard]] FollowedFilter with(const TransferTools& tools) const {
    return {tools, filter_, access_, if_gone_};
  }

  [[nodiscard]] const TransferTools& tools() const { return tools_; }
  [[nodiscard]] const KnownFilter& known() const { return *filter_; }
  [[nodiscard]] const filter::PartitionTree& tree() const { return filter_->map.tree(); }
  [[nodiscard]] FilterRef ref() const { return {filter_->id, filter_->generation}; }
  [[nodiscard]] const Error& if_gone() const { return if_gone_; }

  // `then` gets nothing if the shard lacks a partition.
  template <class Op>
  void ask(ShardId shard, Op request, RetryId id, const Done<std::optional<typename Op::Reply>>& then) const {
    using Found = std::optional<typename Op::Reply>;
    tools_.shards.ask_each(
        std::array{shard}, [&request](ShardId /*shard*/) { return std::move(request); },
        tools_.shards.context(access_, id), Found{},
        [](Found& found, Op::Reply reply) { found = std::move(reply); }, then, [then] { then(Found{}); });
  }

  // After a partition that answers in known() was found gone: learns the map that has its halves.
  void follow(Done<void> done);

 private:
  TransferTools tools_;
  SharedDescriptor filter_;
  Access access_;
  Error if_gone_;
};

// Is to be called `calls` times, at least once. After the last it calls `done`, with the first error if any.
[[nodiscard]] Done<void> after_all(std::size_t calls, Done<void> done);

// The piece as it is for the partition `number` of `tree`, which overlaps it.
[[nodiscard]] filter::Piece reframed(filter::Piece piece, const filter::PartitionTree& tree,
                                     std::uint32_t number);

}  // namespace bloomery
