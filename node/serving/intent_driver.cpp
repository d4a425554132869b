#include "node/serving/intent_driver.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::node {
namespace {

constexpr Duration attempt_timeout = 5s;

}  // namespace

void IntentDriver::advance() {
  const Catalog& catalog = core_.state().catalog();
  for (const std::string& name : catalog.unfinished()) {
    const auto [descriptor, intent] = catalog.listing(name);
    if (!intent || waits(descriptor, *intent)) continue;
    std::shared_ptr<Attempt>& attempt = attempts_[intent->index];
    if (attempt && (attempt->unanswered > 0 || attempt->concluded)) continue;
    if (attempt && (attempt->failure || !attempt->unsure)) {
      attempt->concluded = true;
      proposer_.propose(command::Conclude{name, intent->index, attempt->failure},
                        [this, index = intent->index](const Response&) { attempts_.erase(index); });
    } else if (!attempt || core_.context.since(attempt->started) >= timing::retry) {
      attempt = start(descriptor, *intent);
    }
  }
  std::erase_if(heard_, [this](const auto& heard) {
    return core_.context.since(heard.second) > 2 * limits::import_silence;
  });
}

bool IntentDriver::waits(const Descriptor& descriptor, const Intent& intent) {
  if (intent.step != Step::loading) return intent.step == Step::lent;
  if (attempts_.contains(intent.index)) return false;
  const Instant heard = heard_.try_emplace(descriptor.id, core_.context.awake).first->second;
  return core_.context.since(heard) < limits::import_silence;
}

IntentDriver::Calls IntentDriver::calls_for(const Descriptor& descriptor, const Intent& intent) const {
  const std::uint32_t shards = core_.context.view->shards;
  const ShardId home = core_.shard;
  const LogPosition stamp{core_.record.epoch, core_.applied()};
  Calls calls;
  const auto to_partitions = [&](const Descriptor& filter, const Request& request) {
    for (std::uint32_t partition = 0; partition < std::min(filter.goal.partitions, shards); ++partition) {
      calls.emplace_back(filter.shard_of(partition, shards), request);
    }
  };
  const auto to_source = [&](Request request) {
    calls.emplace_back(home_shard(intent.from, shards), std::move(request));
  };

  switch (intent.step) {
    case Step::making:
    case Step::staging:
      to_partitions(descriptor, request::MakePartitions{descriptor, home, stamp});
      break;
    case Step::removing:
      to_partitions(descriptor, request::RemovePartitions{descriptor.id, home, stamp});
      break;
    case Step::claiming:
      to_source(request::ClaimName{intent.from,
                                   {descriptor.id, descriptor.generation - 1},
                                   intent.claimant,
                                   stamp,
                                   descriptor.expires_at()});
      break;
    case Step::yielding:
      to_source(request::ReleaseName{intent.from, false, intent.claimant, stamp});
      break;
    case Step::switching:
      if (intent.outgoing)
        to_partitions(*intent.outgoing, request::RemovePartitions{intent.outgoing->id, home, stamp});
      if (!intent.from.empty()) to_source(request::ReleaseName{intent.from, true, intent.claimant, stamp});
      break;
    case Step::leaving:
      to_partitions(descriptor,
                    request::RaiseGeneration{{descriptor.id, descriptor.generation}, home, stamp});
      break;
    case Step::loading:
    case Step::lent:
      break;
  }
  return calls;
}

std::shared_ptr<IntentDriver::Attempt> IntentDriver::start(const Descriptor& descriptor,
                                                           const Intent& intent) {
  Calls calls = calls_for(descriptor, intent);
  auto attempt =
      std::make_shared<Attempt>(Attempt{.unanswered = calls.size(), .started = core_.context.awake});
  const bool may_fail =
      intent.step == Step::making || intent.step == Step::staging || intent.step == Step::claiming;
  const auto on_answer = [attempt, may_fail](Response response) {
    --attempt->unanswered;
    if (std::holds_alternative<response::Success>(response)) return;
    attempt->unsure = true;
    auto* error = std::get_if<Error>(&response);
    if (may_fail && error != nullptr && error->code != ErrorCode::unavailable)
      attempt->failure = std::move(*error);
  };
  for (auto& [shard, request] : calls) {
    client_.call(shard, std::move(request), std::nullopt, core_.context.clock.now() + attempt_timeout,
                 on_answer);
  }
  return attempt;
}

}  // namespace bloomery::node
