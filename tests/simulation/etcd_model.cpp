#include "tests/simulation/etcd_model.hpp"

#include <algorithm>
#include <utility>

#include "common/cluster/placement.hpp"
#include "tests/simulation/describe.hpp"

namespace bloomery::sim {
namespace {

constexpr Duration swap_timeout = 2s;
constexpr Duration reconnect = 100ms;

void place_members(ClusterView& view) {
  std::ranges::sort(view.members, {}, &Member::name);
  view.target = place(view.members, view.shards, view.replicas);
}

}  // namespace

EtcdModel::EtcdModel(World& world, Network& network, std::vector<Member> founders, std::uint32_t shards,
                     std::uint32_t replicas)
    : world_(world), network_(network) {
  ClusterView view{.id = 1, .shards = shards, .replicas = replicas, .members = std::move(founders)};
  for (const Member& member : view.members) view.founders.push_back(member.id);
  place_members(view);
  view.version = oldest_version;
  view.records = founding_records(view.target);
  publish(std::move(view));
}

bool EtcdModel::reachable_by(const Process& process) const {
  return world_.now() >= frozen_until_ && network_.open(&process, Network::etcd) &&
         network_.open(Network::etcd, &process);
}

SharedView EtcdModel::watch(Process& process) {
  auto watcher = std::ranges::find(watchers_, &process, &Watcher::process);
  if (watcher == watchers_.end()) watcher = watchers_.insert(watcher, {&process});
  watcher->revision = revision_;
  return view_;
}

void EtcdModel::publish(ClusterView view) {
  if (std::ranges::all_of(view.members,
                          [](const Member& member) { return member.version == newest_version; }))
    view.version = newest_version;
  view_ = std::make_shared<const ClusterView>(std::move(view));
  ++revision_;
  for (std::size_t watcher = 0; watcher < watchers_.size(); ++watcher) offer(watcher);
}

void EtcdModel::offer(std::size_t watcher) {
  const auto arrive = [this, watcher, view = view_, revision = revision_] {
    auto& [process, seen] = watchers_[watcher];
    if (revision <= seen || !process->running()) return;
    if (reachable_by(*process)) {
      seen = revision;
      process->take([to = process, view] { to->on_view(view); });
    } else if (revision == revision_) {
      world_.after(reconnect, [this, watcher] { offer(watcher); });
    }
  };
  world_.after(world_.random.between(200us, longest_lag), arrive);
}

void EtcdModel::swap(Process& from, std::vector<RecordSwap> swaps) {
  Random& random = world_.random;
  for (const RecordSwap& swap : swaps)
    world_.trace(from.name(), "swaps shard {} to {}", swap.shard, describe(swap.next));
  if (swaps.size() > 1) world_.count("swap: several in one transaction");
  const auto attempt =
      std::make_shared<Attempt>(Attempt{from, std::move(swaps), world_.now() + random.between(0s, 6s)});
  const bool doubtful = random.percent(doubtful_swaps);
  world_.after(doubtful ? random.between(0ms, 300ms) : swap_timeout, [this, attempt] {
    if (std::exchange(attempt->answered, true)) return;
    world_.count("swap: timed out");
    for (const RecordSwap& swap : attempt->swaps) swap.done({SwapOutcome::unknown});
  });
  if (doubtful && random.percent(20)) return;
  const Duration longest = doubtful ? random.one_of<Duration>({100ms, 600ms, 3s}) : 5ms;
  world_.after(random.between(500us, longest), [this, attempt] { land(attempt); });
}

void EtcdModel::store_marks(Process& from, Marks marks) {
  if (!takes_marks) return;
  const bool first = unstored_[&from].empty();
  raise_marks(unstored_[&from], marks);
  if (first) land_marks(from);
}

void EtcdModel::land_marks(Process& from) {
  world_.after(world_.random.between(1ms, longest_mark_delay), [this, &from] {
    if (from.running() && !reachable_by(from)) return land_marks(from);
    ClusterView view = *view_;
    raise_marks(view.marks, std::exchange(unstored_[&from], {}));
    if (reachable_by(from) && view.marks != view_->marks) publish(std::move(view));
  });
}

void EtcdModel::land(const std::shared_ptr<Attempt>& attempt) {
  if (world_.now() < frozen_until_ || !network_.open(&attempt->from, Network::etcd)) {
    if (world_.now() < attempt->lost_at) world_.after(reconnect, [this, attempt] { land(attempt); });
    return;
  }
  std::vector<SwapResult> results;
  for (const RecordSwap& swap : attempt->swaps) {
    results.push_back(compare_and_swap(swap));
    if (attempt->answered && results.back().outcome == SwapOutcome::swapped)
      world_.count("swap: landed after its timeout");
  }
  if (!network_.open(Network::etcd, &attempt->from)) return;
  world_.after(world_.random.between(200us, 5ms), [attempt, results] {
    if (std::exchange(attempt->answered, true)) return;
    for (std::size_t i = 0; i < results.size(); ++i) attempt->swaps[i].done(results[i]);
  });
}

SwapResult EtcdModel::compare_and_swap(const RecordSwap& swap) {
  const ShardRecord& held = view_->records[swap.shard];
  if (held != swap.expected) {
    world_.count("swap: refused");
    return {SwapOutcome::refused, held};
  }
  const ShardRecord& next = swap.next;
  world_.trace("etcd", "shard {} is {}", swap.shard, describe(next));
  // An accepted loss begins a set of one, which must then grow (R20).
  const bool revives = view_->mark(swap.shard) == LogPosition{next.epoch, 0};
  require(revives || next.in_sync.size() >= std::min<std::size_t>(view_->majority(), held.in_sync.size()),
          "the set of shard {} fell below a majority", swap.shard);
  require(next.includes(next.leader) && next.version == held.version + 1 &&
              (revives || next.epoch == held.epoch + 1 ||
               (next.epoch == held.epoch && next.leader == held.leader)),
          "shard {} got a record that cannot follow the last", swap.shard);
  world_.count(next.epoch != held.epoch ? "swap: new epoch" : "swap: new set");
  if (on_swapped) on_swapped(held, next);
  ClusterView view = *view_;
  view.records[swap.shard] = next;
  publish(std::move(view));
  return {SwapOutcome::swapped, next};
}

void EtcdModel::put(const Member& member) {
  ClusterView view = *view_;
  std::erase_if(view.members, [&](const Member& other) { return other.name == member.name; });
  view.members.push_back(member);
  place_members(view);
  publish(std::move(view));
}

void EtcdModel::remove(NodeId node) {
  ClusterView view = *view_;
  std::erase_if(view.members, [node](const Member& member) { return member.id == node; });
  place_members(view);
  publish(std::move(view));
}

void EtcdModel::set_alive(NodeId node, bool alive) {
  ClusterView view = *view_;
  view.alive.erase(node);
  view.slow.erase(node);
  if (alive) view.alive.insert(node);
  publish(std::move(view));
}

// The real store refuses what was planned from a stale view. Safety must not need that.
void EtcdModel::set_absent(NodeId node, bool absent) {
  const Member* found = view_->member(node);
  if (found == nullptr || found->absent == absent) return;
  require(view_->version > oldest_version, "an absence was stored before the version rose");
  world_.trace("etcd", "{} is {}", found->name, absent ? "absent" : "back");
  world_.count(absent ? "member: declared absent" : "member: welcomed back");
  Member member = *found;
  member.absent = absent;
  put(member);
}

void EtcdModel::set_slow(NodeId node, bool slow) {
  world_.trace("etcd", "{} is {}", view_->name_of(node), slow ? "slow" : "no longer slow");
  world_.count(slow ? "member: found slow" : "member: no longer slow");
  ClusterView view = *view_;
  view.slow.erase(node);
  if (slow) view.slow.insert(node);
  publish(std::move(view));
}

void EtcdModel::overwrite(std::vector<ShardRecord> records) {
  ClusterView view = *view_;
  view.records = std::move(records);
  publish(std::move(view));
}

EtcdClient::EtcdClient(EtcdModel& etcd, Process& process, std::optional<Duration> replace_after)
    : etcd_(etcd), process_(process), absences_(replace_after) {
  if (replace_after) process_.every(200ms, [this] { watch_absences(); });
}

void EtcdClient::watch_absences() {
  if (!view_ || !etcd_.reachable_by(process_)) return;
  if (const auto change = absences_.observe(*view_, process_.reading()))
    etcd_.set_absent(change->node, change->absent);
}

void EtcdClient::subscribe(std::function<void(SharedView)> on_view) {
  view_ = etcd_.watch(process_);
  on_view(view_);
  subscribers_.push_back(std::move(on_view));
}

void EtcdClient::swap(std::vector<RecordSwap> swaps) {
  for (RecordSwap& swap : swaps) {
    swap.done = [&process = process_, asker = process_.run(), done = swap.done](const SwapResult& result) {
      if (asker == process.run()) done(result);
    };
  }
  etcd_.swap(process_, std::move(swaps));
}

void EtcdClient::on_view(const SharedView& view) {
  view_ = view;
  for (const auto& subscriber : subscribers_) subscriber(view);
}

}  // namespace bloomery::sim
