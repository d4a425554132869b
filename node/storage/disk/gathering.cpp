#include "node/storage/disk/gathering.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::node {
namespace {

constexpr Duration longest_gathering = 2ms;
constexpr unsigned telling_repeats = 2;

}  // namespace

Gathering::Wait Gathering::after_sync(const Entries& synced, Duration took, const Entries& waiting) {
  // A request makes one entry in a shard, so there are several writers. They get a moment to come back.
  if (synced.count > synced.shards.count() || (synced.shards & waiting.shards).any()) {
    burst_.reset();
    return {waiting.count + synced.count - synced.count / 16, std::min(longest_gathering, 4 * took)};
  }
  burst_ |= synced.shards;
  if (waiting.count > 0) return {};

  // A request's entries come from several leaders, the first of which would get a sync of its own.
  repeats_ = burst_ == last_burst_ ? std::min(repeats_ + 1, telling_repeats) : 0;
  last_burst_ = std::exchange(burst_, {});
  return repeats_ == telling_repeats ? Wait{last_burst_.count(), longest_gathering} : Wait{};
}

}  // namespace bloomery::node
