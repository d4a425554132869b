#include "node/serving/split_planner.hpp"

#include <algorithm>
#include <utility>

#include "common/base/quote.hpp"
#include "common/cluster/split_placement.hpp"

namespace bloomery::node {
namespace {

constexpr Duration survey_timeout = 5s;
constexpr Duration split_hold = 3s;

// Each attempt that is abandoned stays in the descriptor.
constexpr Duration least_split_pause = 500ms;
constexpr Duration most_split_pause = 10min;

}  // namespace

void SplitPlanner::hold(const std::string& name) {
  Instant& not_before = watches_[name].not_before;
  not_before = std::max(not_before, shard_.context.time.awake() + split_hold);
}

bool SplitPlanner::is_beginning(const std::string& name) const {
  const auto found = watches_.find(name);
  const Survey* survey = found == watches_.end() ? nullptr : found->second.survey.get();
  return survey != nullptr && survey->begins_split && survey->awaited > 0;
}

void SplitPlanner::back_off(Watch& watch) const {
  watch.pause = std::clamp(2 * watch.pause, least_split_pause, most_split_pause);
  watch.not_before = std::max(watch.not_before, shard_.context.time.awake() + watch.pause);
}

void SplitPlanner::on_ended(const Descriptor& filter, const std::optional<Error>& failure) {
  Watch& watch = watches_[filter.name];
  watch.wanted = true;
  ++(failure ? shard_.context.splits.abandoned : shard_.context.splits.done);
  if (!failure) {
    watch.pause = {};
    return;
  }
  back_off(watch);
  shard_.context.out.report(
      shard_.id, Severity::warning,
      fmt::format("a split of {} is put off: {}", quote(filter.name), failure->message));
}

void SplitPlanner::advance() {
  for (auto next = watches_.begin(); next != watches_.end();)
    next = step(next->first, next->second) ? std::next(next) : watches_.erase(next);
}

bool SplitPlanner::step(const std::string& name, Watch& watch) {
  if (watch.survey && watch.survey->awaited > 0) return true;
  const std::shared_ptr<Survey> ended = std::move(watch.survey);
  const bool held = shard_.context.time.awake() < watch.not_before;
  if (ended && ended->failed) back_off(watch);
  if (ended && (ended->failed || ended->largest)) watch.wanted = true;
  if (ended && !ended->failed && ended->largest && !held) {
    const Descriptor& filter = ended->filter;
    if (const std::optional<Split> split =
            place_split(filter, ended->largest->partition, *shard_.context.view)) {
      watch.survey = std::make_shared<Survey>(Survey{.awaited = 1, .begins_split = true});
      proposer_.propose(
          command::BeginSplit{name, {filter.id, filter.generation}, filter.map_version(), *split},
          [logged = watch.survey](const Response& /*begun*/) { logged->awaited = 0; });
      return true;
    }
    back_off(watch);
  }
  if (shard_.context.time.awake() < watch.not_before) return true;

  Catalog& catalog = shard_.state().catalog();
  if (!watch.wanted) return false;
  if (!catalog.touch(name)) {
    shard_.machine.cache().fetcher.want({name});
    return true;
  }
  if (catalog.unfinished().contains(name)) return true;
  std::optional<Descriptor> filter = catalog.find(name);
  if (!filter || !filter->goal.kind().can(filter::Capability::split) ||
      filter->goal.partitions + 2 * (filter->splits.size() + 1) > limits::partitions)
    return false;
  watch.wanted = false;
  watch.survey = survey(*std::move(filter));
  return true;
}

std::shared_ptr<SplitPlanner::Survey> SplitPlanner::survey(Descriptor filter) {
  const PartitionMap map{filter, shard_.context.view->shards};
  const std::vector<ShardId> shards = map.shards();
  auto survey = std::make_shared<Survey>(Survey{std::move(filter), shards.size()});
  const auto on_answer = [survey](const Response& response) {
    --survey->awaited;
    const auto* measured = std::get_if<response::Measurement>(&response);
    survey->failed |= measured == nullptr;
    if (measured == nullptr) return;
    for (const response::PartitionSize& size : measured->each) {
      if (size.oversized && (!survey->largest || size.bytes > survey->largest->bytes)) survey->largest = size;
    }
  };
  for (const ShardId shard : shards) {
    const auto numbers = map.partitions_in(shard);
    client_.call(
        shard,
        request::Measure{{survey->filter.id, survey->filter.generation}, {numbers.begin(), numbers.end()}},
        std::nullopt, shard_.context.time.now() + survey_timeout, on_answer);
  }
  return survey;
}

}  // namespace bloomery::node
