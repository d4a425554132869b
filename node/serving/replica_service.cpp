#include "node/serving/replica_service.hpp"

#include <utility>

#include "common/base/invariant.hpp"
#include "node/serving/check_saver.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::node {
namespace {

// A create that was acknowledged may not be applied yet, and a replace hides the filter that it moves.
void add_unfinished(const HostedShard& shard, response::Inventory& inventory) {
  const Catalog& catalog = shard.state().catalog();
  for (const std::string& name : catalog.unfinished()) {
    const auto [descriptor, intent] = catalog.entry(name).value();
    if (!intent) continue;
    if (!rules_of(intent->step).undoes) inventory.unlisted.push_back(descriptor);
    if (intent->owner != LockOwner{}) inventory.locks.push_back({name, intent->owner, intent->from.empty()});
  }
  for (LogIndex index = shard.state().applied().index + 1; index <= shard.replica.log().last().index;
       ++index) {
    if (const auto* create = std::get_if<command::Create>(&command_of(*shard.replica.log().at(index)))) {
      inventory.unlisted.push_back(create->descriptor);
    }
  }
}

Response inventory_of(const HostedShard& shard, const request::List& page, const StoredPage& stored) {
  response::Inventory inventory;
  if (!shard.machine.loaded()) {
    for (const CatalogEntry& entry : stored.entries) inventory.listed.push_back(entry.descriptor);
    return inventory;
  }
  Response listed = list_filters(shard.state().catalog(), page, stored);
  auto* filters = std::get_if<response::Filters>(&listed);
  if (filters == nullptr) return listed;
  inventory.listed = std::move(filters->descriptors);
  inventory.applied = shard.state().applied();
  if (page.after.empty()) add_unfinished(shard, inventory);
  return inventory;
}

}  // namespace

// The `replica` of one call's `serve`.
struct ReplicaService::Context {
  HostedShard& shard;
  std::optional<Reading>& reading;
  std::uint64_t call_id;
  ReplyTo& reply_to;

  [[nodiscard]] Outcome report() const { return shard.report(); }
  [[nodiscard]] Outcome note_checks(const std::vector<PartitionChecks>& partitions) const {
    CheckSaver::take(shard, partitions);
    return response::Success{};
  }
  [[nodiscard]] Outcome take_lead(const request::TakeLead& order) const {
    const Replica::Election election = shard.replica.elect_uncleanly(order.record);
    if (election == Replica::Election::pending) return response::Busy{};
    if (election == Replica::Election::won) return shard.report();
    const std::string& damage = shard.replica.copy().damage();
    return make_error(ErrorCode::unavailable, "shard {} has changed meanwhile{}; run the command again",
                      shard.id, damage.empty() ? "" : ", or cannot be salvaged: " + damage);
  }

  // Even if the copy is old, incomplete or damaged (R20). It changes nothing.
  [[nodiscard]] Outcome list_copy(const request::Inventory& request) const {
    if (request.of_leader && shard.replica.leader() == nullptr) return response::NotLeader{shard.record()};
    if ((request.of_leader && !shard.replica.leader()->serves()) || reading) return response::Busy{};
    request::List page = request.page;
    if (shard.machine.loaded() && shard.state().catalog().all_resident())
      return inventory_of(shard, page, {});
    std::uint64_t serial = 0;
    if (shard.machine.loaded()) {
      page.limit += overread(shard.state().catalog());
      serial = shard.context.submit(shard.id, job::ReadCatalog{std::move(page)});
    } else {
      serial = shard.context.submit(
          shard.id, job::Salvage{shard.context.view->shards, &shard.context.memory, std::move(page)});
    }
    reading = {serial, request, call_id, std::move(reply_to)};
    return std::nullopt;
  }
};

void ReplicaService::on_call(HostedShard& shard, const Call& call, ReplyTo reply_to) {
  const Context context{shard, reading_, call.id, reply_to};
  const auto serve = [&context]<class Op>(const Op& op) -> Outcome {
    if constexpr (Op::traits.answered_by == request::any_replica) return op.serve(context);
    INVARIANT(!"the LeaderService answers this");
  };
  if (Outcome outcome = std::visit(serve, *call.request)) {
    shard.context.out.replies.emplace_back(std::move(reply_to),
                                           Reply{.id = call.id, .response = *std::move(outcome)});
  }
}

bool ReplicaService::on_disk(HostedShard& shard, const DiskResult& result) {
  if (!reading_ || reading_->serial != result.serial) return false;
  auto [serial, request, call_id, reply_to] = *std::move(reading_);
  reading_.reset();
  Response response = response::Inventory{.unreadable = true};
  if (!shard.replica.copy().owns_data_read_by(serial)) {
    response = response::Busy{};
  } else if (const auto* stored = std::get_if<StoredPage>(&result.outcome)) {
    response = inventory_of(shard, request.page, *stored);
  } else if (request.of_leader) {
    shard.on_disk(result);
    response = response::Busy{};
  }
  shard.context.out.replies.emplace_back(std::move(reply_to),
                                         Reply{.id = call_id, .response = std::move(response)});
  return true;
}

}  // namespace bloomery::node
