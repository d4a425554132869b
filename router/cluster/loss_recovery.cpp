#include "router/cluster/loss_recovery.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <ranges>
#include <tuple>
#include <utility>

#include "common/base/limits.hpp"
#include "common/cluster/client/expect_response.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/protocol/partition_map.hpp"

namespace bloomery {
namespace {

constexpr Duration inventory_timeout = 5s;
constexpr Duration repair_timeout = 15s;  // long enough for nodes that waited to join, and an election
constexpr Duration trial_salvage_timeout = 1min;
constexpr Duration salvage_timeout = 5min;
constexpr std::size_t calls_at_once = 32;

// The second finds a filter that a replace moved to a name which the first had passed, and the locks
// that no replace owns. More follow while a filter has changed since its partitions were matched to it.
constexpr int least_marking_rounds = 2;
constexpr int most_marking_rounds = 50;

// An operator's call is never a late one of the home shard's (R5), unless a split can outdate it.
constexpr LogPosition beyond_fences{std::numeric_limits<Epoch>::max(), 0};

bool can_split(const Descriptor& filter) { return filter.goal.kind().can(filter::Capability::split); }

class LossRecovery : public std::enable_shared_from_this<LossRecovery> {
 public:
  LossRecovery(const Clock& clock, ShardClient& client, std::vector<ShardCopy> copies, Done<Loss> done)
      : clock_(clock),
        client_(client),
        copies_(std::move(copies)),
        at_(clock.unix_time()),
        done_(std::move(done)) {}

  void list() {
    take_inventory([this] { finish(); });
  }

  void accept() {
    loss_.accepted = true;
    for (ShardCopy& copy : copies_) {
      if (!copy.lost() || copy.open_loss != 0) continue;
      queue({copy.shard, request::TakeLead{copy.record}, &copy.node, salvage_timeout,
             [&copy](Response response) {
               return expect_response<response::Report>(std::move(response)).map([&copy](const auto& report) {
                 copy.open_loss = report.open_loss;
               });
             }});
    }
    run([this] { mark(1); });
  }

 private:
  using Then = std::function<void()>;

  struct Step {
    ShardId shard = 0;
    Request request;
    const Member* node = nullptr;  // or else the leader
    Duration timeout = repair_timeout;
    std::function<Result<void>(Response)> take = [](Response response) {
      return expect_response<response::Success>(std::move(response)).map([](response::Success) {});
    };
  };

  using Lock = std::pair<ShardId, response::NameLock>;

  struct Affected {
    ShardId home = 0;
    Descriptor filter;
    bool listed = false;
    LogPosition read_at;
  };

  // Of a descriptor: its generation, and its map's version.
  using Version = std::pair<std::uint32_t, std::uint64_t>;

  [[nodiscard]] auto shards_of(const Descriptor& filter) const {
    return PartitionMap{filter, static_cast<std::uint32_t>(copies_.size())}.shards_ever();
  }

  [[nodiscard]] bool has_lost_part(const Descriptor& filter) const {
    return std::ranges::any_of(shards_of(filter), [this](ShardId shard) { return copies_[shard].lost(); });
  }

  // The lost shards come first, so that the others know which filters those list.
  void take_inventory(Then then) {
    affected_.clear();
    earlier_locks_ = std::exchange(locks_, {});
    const auto ask = [this](bool lost) {
      for (const ShardCopy& copy : copies_) {
        if (copy.lost() == lost) queue_page(copy, "");
      }
    };
    ask(true);
    run([this, ask, then = std::move(then)] {
      ask(false);
      run(then);
    });
  }

  void queue_page(const ShardCopy& copy, std::string after) {
    if (copy.node.id == 0) return loss_.unlisted.push_back(copy.shard);
    const request::Inventory inventory{{"", std::move(after), limits::page_filters}, loss_.accepted};
    const Duration timeout =
        copy.state == ShardCopy::State::damaged ? trial_salvage_timeout : inventory_timeout;
    queue({copy.shard, inventory, loss_.accepted ? nullptr : &copy.node,
           loss_.accepted ? repair_timeout : timeout,
           [this, &copy](Response response) { return take_page(copy, std::move(response)); }});
  }

  Result<void> take_page(const ShardCopy& copy, Response response) {
    const auto page = expect_response<response::Inventory>(std::move(response));
    if (!page && loss_.accepted) return fail(page.error());
    if (!page || page->unreadable) loss_.unlisted.push_back(copy.shard);
    if (!page) return {};
    for (const auto* filters : {&page->listed, &page->unlisted}) {
      for (const Descriptor& filter : *filters) {
        if (copy.lost() || has_lost_part(filter) || affected_.contains(filter.id)) {
          affected_[filter.id].push_back({copy.shard, filter, filters == &page->listed, page->applied});
        }
      }
    }
    for (const response::NameLock& lock : page->locks) locks_.emplace_back(copy.shard, lock);
    if (page->listed.size() >= limits::page_filters) queue_page(copy, page->listed.back().name);
    return {};
  }

  // A copy from before a replace still lists the filter under its former name.
  [[nodiscard]] bool renamed(const Affected& name) const {
    return copies_[name.home].lost() &&
           std::ranges::any_of(affected_.at(name.filter.id), [&](const Affected& other) {
             return other.listed && other.filter.generation > name.filter.generation;
           });
  }

  // A replace holds its own name from before it locks its source's until after it has unlocked that. So a
  // lock whose replace a later inventory lacks is gone by now, or else no one would ever end it.
  void queue_unlocks() {
    for (const auto& [home, lock] : earlier_locks_) {
      const auto owns = [&owner = lock.owner](const Lock& other) {
        return !other.second.of_source && other.second.owner == owner;
      };
      if (!lock.of_source || std::ranges::any_of(locks_, owns)) continue;
      queue({home, request::UnlockName{lock.name, has_left(lock.name), lock.owner}});
    }
  }

  // Whether the filter of a locked name has another by now. The lock has raised its generation already.
  [[nodiscard]] bool has_left(const std::string& name) const {
    return std::ranges::any_of(affected_ | std::views::values, [&](const std::vector<Affected>& names) {
      const auto locked = std::ranges::find(names, name, [](const Affected& one) { return one.filter.name; });
      // A name that is reserved for the filter gets it if it has no other.
      if (locked != names.end() && !locked->listed) return std::ranges::none_of(names, &Affected::listed);
      return locked != names.end() && std::ranges::any_of(names, [&](const Affected& other) {
               return other.listed && other.filter.name != name &&
                      other.filter.generation >= locked->filter.generation;
             });
    });
  }

  // The names of a filter may have different maps of it, and its partitions can match only one.
  [[nodiscard]] const Affected& newest(const std::vector<Affected>& names) const {
    return *std::ranges::max_element(names, {}, [this](const Affected& name) {
      return std::tuple{name.listed, name.filter.generation, !copies_[name.home].lost(),
                        name.filter.map_version()};
    });
  }

  // Whether it may have split in ways that its catalog no longer knows.
  [[nodiscard]] bool may_lack_splits(const Affected& name) const {
    return name.listed && copies_[name.home].lost() && can_split(name.filter);
  }

  // Above any that a lost copy can have given it, even in an earlier recovery.
  [[nodiscard]] std::uint32_t fresh_generation(const Descriptor& filter) const {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(at_.time_since_epoch()).count();
    return std::max(filter.generation + 1, static_cast<std::uint32_t>(seconds));
  }

  // A shard that has lost nothing matches a catalog that has lost nothing. But where a lost catalog is the
  // only one to list a filter, that may since have been dropped from any of its shards, or have split to any
  // shard at all.
  void queue_repair(const Affected& name) {
    const Descriptor& filter = name.filter;
    const std::vector<ShardId> own = shards_of(filter);
    const auto take = [this, id = filter.id,
                       give_up_at = clock_.now() + repair_timeout](Response response) -> Result<void> {
      const auto made = expect_response<response::Success>(std::move(response));
      if (made) return {};
      // A fence turns down what the home shard has overtaken, and the next round has the newer descriptor.
      if (made.error().code != ErrorCode::unavailable || clock_.now() >= give_up_at)
        return fail(made.error());
      matched_.erase(id);
      unsettled_by_ = made.error().message;
      unsettled_ = true;
      return {};
    };
    for (const ShardCopy& copy : copies_) {
      const bool is_own = std::ranges::binary_search(own, copy.shard);
      if (!may_lack_splits(name) && !(is_own && (copy.lost() || copies_[name.home].lost()))) continue;
      queue({.shard = copy.shard,
             .request =
                 request::MakePartitions{filter, name.home, can_split(filter) ? name.read_at : beyond_fences},
             .take = take});
      if (is_own && name.listed && filter.generation > 0) {
        queue({copy.shard, request::RaiseGeneration{{filter.id, filter.generation}, name.home, {}}});
      }
    }
  }

  void queue_marks(FilterId id, const std::vector<Affected>& names) {
    const Affected& name = newest(names);
    const bool renews = may_lack_splits(name) && name.filter.lost_keys_at != at_;
    for (const Affected& one : names) {
      if (one.filter.lost_keys_at == at_) continue;
      const std::uint32_t generation = renews && &one == &name ? fresh_generation(one.filter) : 0;
      queue({one.home, request::MarkLost{one.filter.name, id, at_, renamed(one), generation}});
    }
    // Its partitions wait for the generation that the next round will find.
    unsettled_ |= renews;
    if (renews) return;
    const Version version{name.filter.generation, name.filter.map_version()};
    const auto [matched, is_new] = matched_.try_emplace(id, version);
    if (!is_new && std::exchange(matched->second, version) == version) return;
    unsettled_ |= !is_new || name.filter.is_splitting();
    queue_repair(name);
  }

  void mark(int round) {
    if (!std::exchange(unsettled_, false) && round > least_marking_rounds) return open_shards();
    if (round > most_marking_rounds) {
      failure_ = Error{ErrorCode::unavailable, unsettled_by_};
      return advance();
    }
    take_inventory([this, round] {
      for (const auto& [id, names] : affected_) queue_marks(id, names);
      queue_unlocks();
      run([this, round] { mark(round + 1); });
    });
  }

  void open_shards() {
    for (const ShardCopy& copy : copies_) {
      if (copy.lost()) queue({copy.shard, request::CloseLoss{copy.open_loss}});
    }
    run([this] { finish(); });
  }

  void finish() {
    std::ranges::copy_if(copies_, std::back_inserter(loss_.shards), &ShardCopy::lost);
    std::ranges::sort(loss_.unlisted);
    for (const auto& [id, names] : affected_) {
      for (const Affected& name : names) {
        if (!renamed(name) && !is_hidden(name.filter.name)) loss_.filters.insert(name.filter.name);
      }
    }
    done_(std::move(loss_));
  }

  void queue(Step step) { steps_.push_back(std::move(step)); }

  // Carries out the queued steps, and any that those queue. After a failure it ends the recovery instead.
  void run(Then then) {
    then_ = std::move(then);
    advance();
  }

  void advance() {
    for (; !failure_ && !steps_.empty() && under_way_ < calls_at_once; steps_.pop_front())
      send(steps_.front());
    if (under_way_ > 0) return;
    if (!failure_) return std::exchange(then_, {})();
    done_(fail(
        ErrorCode::unavailable,
        "the recovery did not finish: {}. Shards that have lost keys stay closed. See that a majority of "
        "each shard's nodes run, and run it again",
        failure_->message));
  }

  void send(Step& step) {
    ++under_way_;
    auto on_response = [self = shared_from_this(), take = std::move(step.take)](Response response) {
      --self->under_way_;
      if (const Result<void> taken = take(std::move(response)); !taken) self->failure_ = taken.error();
      self->advance();
    };
    const Instant give_up_at = clock_.now() + step.timeout;
    if (step.node != nullptr) {
      client_.ask(*step.node, step.shard, std::move(step.request), give_up_at, std::move(on_response));
    } else {
      client_.call(step.shard, std::move(step.request), std::nullopt, give_up_at, std::move(on_response));
    }
  }

  const Clock& clock_;
  ShardClient& client_;
  std::vector<ShardCopy> copies_;  // by shard
  UnixTime at_;
  Done<Loss> done_;
  Loss loss_;
  std::map<FilterId, std::vector<Affected>> affected_;  // by the latest inventory
  std::vector<Lock> locks_;                             // likewise
  std::vector<Lock> earlier_locks_;                     // by the one before
  std::map<FilterId, Version> matched_;                 // to which each one's partitions were matched
  bool unsettled_ = false;                              // another round is needed
  std::string unsettled_by_ = "the filters keep changing";

  std::deque<Step> steps_;
  std::size_t under_way_ = 0;
  std::optional<Error> failure_;
  Then then_;
};

}  // namespace

void list_loss(const Clock& clock, ShardClient& client, std::vector<ShardCopy> copies, Done<Loss> done) {
  std::make_shared<LossRecovery>(clock, client, std::move(copies), std::move(done))->list();
}

void accept_loss(const Clock& clock, ShardClient& client, std::vector<ShardCopy> copies, Done<Loss> done) {
  for (const ShardCopy& copy : copies) {
    if (!copy.lost() || copy.node.id != 0) continue;
    return done(fail(ErrorCode::precondition_failed,
                     "no node runs that could take shard {}; first have one join under a new name",
                     copy.shard));
  }
  std::make_shared<LossRecovery>(clock, client, std::move(copies), std::move(done))->accept();
}

}  // namespace bloomery
