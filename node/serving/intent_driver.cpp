#include "node/serving/intent_driver.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::node {
namespace {

constexpr Duration attempt_timeout = 5s;

}  // namespace

void IntentDriver::advance() {
  const Catalog& catalog = shard_.state().catalog();
  for (const std::string& name : catalog.unfinished()) {
    const auto [descriptor, intent] = catalog.entry(name).value();
    if (!intent || waits(descriptor, *intent)) continue;
    std::shared_ptr<Attempt>& attempt = attempts_[{intent->index, name}];
    if (attempt && (attempt->unanswered > 0 || attempt->finished)) continue;
    if (attempt && (attempt->failure || !attempt->unsure)) {
      attempt->finished = true;
      if (intent->step == Step::settling) splits_.on_ended(descriptor, intent->failure);
      proposer_.propose(
          command::FinishStep{name, intent->index, attempt->failure},
          [this, key = std::pair{intent->index, name}](const Response&) { attempts_.erase(key); });
    } else if (!attempt || shard_.context.time.since(attempt->started) >= timing::retry) {
      attempt = start(descriptor, *intent);
    }
  }
  std::erase_if(heard_, [this](const auto& heard) {
    return shard_.context.time.since(heard.second) >
           2 * std::max(limits::import_silence, limits::load_silence);
  });
}

bool IntentDriver::waits(const Descriptor& descriptor, const Intent& intent) {
  if (intent.step != Step::loading) return intent.step == Step::lent || intent.step == Step::reserved;
  if (attempts_.contains({intent.index, descriptor.name})) return false;
  const Instant heard = heard_.try_emplace(descriptor.id, shard_.context.time.awake()).first->second;
  return shard_.context.time.since(heard) < (intent.chunks ? limits::load_silence : limits::import_silence);
}

std::shared_ptr<IntentDriver::Attempt> IntentDriver::start(const Descriptor& descriptor,
                                                           const Intent& intent) {
  IntentCalls calls = calls_for(descriptor, intent, shard_.id, shard_.context.view->shards,
                                {shard_.record().epoch, shard_.state().applied().index});
  auto attempt =
      std::make_shared<Attempt>(Attempt{.unanswered = calls.size(), .started = shard_.context.time.awake()});
  const auto on_answer = [attempt, may_fail = rules_of(intent.step).may_fail](Response response) {
    --attempt->unanswered;
    if (std::holds_alternative<response::Success>(response)) return;
    attempt->unsure = true;
    auto* error = std::get_if<Error>(&response);
    if (may_fail && error != nullptr && error->code != ErrorCode::unavailable)
      attempt->failure = std::move(*error);
  };
  for (auto& [shard, request] : calls) {
    client_.call(shard, std::move(request), std::nullopt, shard_.context.time.now() + attempt_timeout,
                 on_answer);
  }
  return attempt;
}

}  // namespace bloomery::node
