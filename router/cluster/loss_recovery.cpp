#include "router/cluster/loss_recovery.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <ranges>
#include <utility>

#include "common/base/limits.hpp"
#include "common/cluster/client/expect_response.hpp"
#include "common/protocol/partition_map.hpp"

namespace bloomery {
namespace {

constexpr Duration inventory_timeout = 5s;
constexpr Duration repair_timeout = 15s;  // long enough for nodes that waited to join, and an election
constexpr Duration trial_salvage_timeout = 1min;
constexpr Duration salvage_timeout = 5min;
constexpr std::size_t calls_at_once = 32;

// The second finds a filter that a replace moved to a name which the first had passed, and the locks
// that no replace owns.
constexpr int marking_rounds = 2;

// An operator's call is never a late one of the home shard's (R5).
constexpr LogPosition beyond_fences{std::numeric_limits<Epoch>::max(), 0};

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
    run([this] { mark(marking_rounds); });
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
  };

  [[nodiscard]] auto shards_of(const Descriptor& filter) const {
    return PartitionMap{filter, static_cast<std::uint32_t>(copies_.size())}.shards();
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
          affected_[filter.id].push_back({copy.shard, filter, filters == &page->listed});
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
      return locked != names.end() && std::ranges::any_of(names, [&](const Affected& other) {
               return other.listed && other.filter.name != name &&
                      other.filter.generation >= locked->filter.generation;
             });
    });
  }

  // Where a lost catalog is the only one to list a filter, that may since have been dropped from any shard.
  void queue_repair(const Affected& name) {
    const Descriptor& filter = name.filter;
    for (const ShardId shard : shards_of(filter)) {
      if (!copies_[shard].lost() && !copies_[name.home].lost()) continue;
      queue({shard, request::MakePartitions{filter, name.home, beyond_fences}});
      if (name.listed && filter.generation > 0) {
        queue({shard, request::RaiseGeneration{{filter.id, filter.generation}, name.home, {}}});
      }
    }
  }

  void mark(int rounds) {
    if (rounds == 0) return open_shards();
    take_inventory([this, rounds] {
      for (const auto& [id, names] : affected_) {
        for (const Affected& name : names) {
          if (name.filter.lost_keys_at == at_) continue;
          if (!renamed(name)) queue_repair(name);
          queue({name.home, request::MarkLost{name.filter.name, id, at_, renamed(name)}});
        }
      }
      queue_unlocks();
      run([this, rounds] { mark(rounds - 1); });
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
        if (!renamed(name)) loss_.filters.insert(name.filter.name);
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
