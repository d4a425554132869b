#include "node/serving/idle_reviewer.hpp"

#include <algorithm>
#include <utility>

#include "common/protocol/partition_map.hpp"

namespace bloomery::node {
namespace {

constexpr Duration inquiry_timeout = 5s;

// For a filter whose last add cannot be found out now.
Duration time_to_ask_again(const Descriptor& filter) { return std::min<Duration>(filter.idle_span(), 1min); }

// The `need` of a logged command.
struct FilterFinder {
  FilterId wanted = 0;
  bool found = false;

  static void name(const std::string& /*name*/) {}
  static void name_to_drop(const std::string& /*name*/) {}
  void filter(FilterId id, Use /*use*/) { found = found || id == wanted; }
  static void earlier_reply(const Ticket& /*ticket*/, Hashes /*hashes*/, PartitionId /*id*/) {}
};

}  // namespace

bool IdleReviewer::ready() const {
  return !proposing_ && (shard_.context.time.now() >= paused_until_ ||
                         shard_.machine.cache().fetcher.arrivals() != arrivals_);
}

void IdleReviewer::review(std::span<const Descriptor> due) {
  std::erase_if(inquiries_, [this](const auto& inquiry) {
    return shard_.context.time.since(inquiry.second->started) > 3 * inquiry_timeout;
  });
  fetching_ = false;
  command::ReviewIdle review;
  std::uint64_t bytes = 0;
  for (const Descriptor& filter : due) {
    const bool here = filter.lies_only_in(shard_.id);
    const std::optional<Duration> left = here ? time_left_here(filter) : time_left_everywhere(filter);
    if (!left) continue;
    inquiries_.erase(filter.id);
    const bool idle = *left <= Duration{};
    review.verdicts.push_back(
        {filter.name, filter.id, filter.idle_due, idle ? ShardTime{} : next_review(leader_.time() + *left)});
    // Every replica must have all that are dropped in memory at once.
    if (idle && here) bytes += shard_.state().partitions().find({filter.id, 0})->footprint();
    if (bytes > shard_.context.memory.limit() / 64) break;
  }
  if (review.verdicts.empty()) {
    paused_until_ = shard_.context.time.now() + timing::tick;
    arrivals_ = shard_.machine.cache().fetcher.arrivals();
    return;
  }
  proposing_ = true;
  proposer_.propose(std::move(review), [this](const Response&) { proposing_ = false; });
}

std::optional<Duration> IdleReviewer::time_left_here(const Descriptor& filter) {
  PartitionTable& partitions = shard_.state().partitions();
  ShardCache& cache = shard_.machine.cache();
  if (partitions.knows(filter.id)) {
    const Partition* partition = partitions.find({filter.id, 0});
    if (partition == nullptr || cache.shard.damaged.contains(filter.id)) return time_to_ask_again(filter);
    const Duration left = partition->last_add.time + filter.idle_span() - leader_.time();
    if (left > Duration{}) return left;
    if (!is_in_unapplied_entry(filter.id)) return Duration{};
  } else {
    cache.fetcher.want({filter.id});
    fetching_ = true;
  }
  if (shard_.context.time.since(inquiry_into(filter).first->started) < inquiry_timeout) return std::nullopt;
  return time_to_ask_again(filter);
}

std::optional<Duration> IdleReviewer::time_left_everywhere(const Descriptor& filter) {
  const auto [inquiry, is_new] = inquiry_into(filter);
  if (is_new) {
    const PartitionMap map{filter, shard_.context.view->shards};
    const auto on_answer = [asked = inquiry](const Response& response) {
      --asked->unanswered;
      const auto* measured = std::get_if<response::Measurement>(&response);
      asked->failed |= measured == nullptr;
      if (measured != nullptr) asked->idle_for = std::min(asked->idle_for, measured->idle_for);
    };
    for (const ShardId shard : map.shards()) {
      const auto numbers = map.partitions_in(shard);
      ++inquiry->unanswered;
      client_.call(shard, request::Measure{{filter.id, filter.generation}, {numbers.begin(), numbers.end()}},
                   std::nullopt, shard_.context.time.now() + inquiry_timeout, on_answer);
    }
  }
  if (inquiry->unanswered > 0) return std::nullopt;
  if (inquiry->failed) return time_to_ask_again(filter);
  return std::max(filter.idle_span() - inquiry->idle_for, Duration{});
}

std::pair<std::shared_ptr<IdleReviewer::Inquiry>, bool> IdleReviewer::inquiry_into(const Descriptor& filter) {
  std::shared_ptr<Inquiry>& inquiry = inquiries_[filter.id];
  if (inquiry && inquiry->due == filter.idle_due) return {inquiry, false};
  inquiry = std::make_shared<Inquiry>(Inquiry{shard_.context.time.awake(), filter.idle_due});
  return {inquiry, true};
}

bool IdleReviewer::is_in_unapplied_entry(FilterId filter) const {
  const Log& log = shard_.replica.log();
  FilterFinder finder{filter};
  for (LogIndex index = shard_.state().applied().index + 1; index <= log.last().index; ++index)
    std::visit([&finder](const auto& logged) { logged.needs(finder); }, command_of(*log.at(index)));
  return finder.found;
}

}  // namespace bloomery::node
