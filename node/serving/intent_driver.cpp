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
    const auto& [descriptor, intent] = catalog.listings().at(name);
    if (!intent) continue;
    std::shared_ptr<Attempt>& attempt = attempts_[intent->index];
    if (attempt && (attempt->unanswered > 0 || attempt->concluded)) continue;
    if (attempt && (attempt->failure || !attempt->unsure)) {
      attempt->concluded = true;
      proposer_.propose(command::Conclude{name, intent->index, attempt->failure},
                        [this, index = intent->index](const Response&) { attempts_.erase(index); });
    } else if (!attempt || core_.site.since(attempt->started) >= timing::retry) {
      attempt = start(descriptor, *intent);
    }
  }
}

std::shared_ptr<IntentDriver::Attempt> IntentDriver::start(const Descriptor& descriptor,
                                                           const Intent& intent) {
  const std::uint32_t shards = core_.site.view->shards;
  const std::uint32_t involved = std::min(descriptor.goal.partitions, shards);
  const LogPosition stamp{core_.record.epoch, core_.applied()};
  const Request request = intent.removing
                              ? Request{request::RemovePartitions{descriptor.id, core_.shard, stamp}}
                              : Request{request::MakePartitions{descriptor, core_.shard, stamp}};
  auto attempt = std::make_shared<Attempt>(Attempt{.unanswered = involved, .started = core_.site.awake});
  const auto on_answer = [attempt, removing = intent.removing](Response response) {
    --attempt->unanswered;
    if (std::holds_alternative<response::Success>(response)) return;
    attempt->unsure = true;
    auto* error = std::get_if<Error>(&response);
    if (!removing && error != nullptr && error->code != ErrorCode::unavailable)
      attempt->failure = std::move(*error);
  };
  for (std::uint32_t partition = 0; partition < involved; ++partition) {
    client_.call(descriptor.shard_of(partition, shards), request, std::nullopt,
                 core_.site.clock.now() + attempt_timeout, on_answer);
  }
  return attempt;
}

}  // namespace bloomery::node
