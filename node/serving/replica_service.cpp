#include "node/serving/replica_service.hpp"

#include <utility>

#include "common/base/invariant.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::node {
namespace {

// A create that was acknowledged may not be applied yet, and a replace hides the filter that it moves.
std::vector<Descriptor> unlisted_filters(const Core& core) {
  std::vector<Descriptor> filters;
  const Catalog& catalog = core.state().catalog();
  for (const std::string& name : catalog.unfinished()) {
    const auto [descriptor, intent] = catalog.entry(name).value();
    if (intent && !rules_of(intent->step).undoes) filters.push_back(descriptor);
  }
  for (LogIndex index = core.applied() + 1; index <= core.log.last().index; ++index) {
    if (const auto* create = std::get_if<command::Create>(&command_of(*core.log.at(index)))) {
      filters.push_back(create->descriptor);
    }
  }
  return filters;
}

Response inventory_of(const Core& core, const request::List& page, const StoredPage& stored) {
  response::Inventory inventory;
  if (!core.has_data()) {
    for (const CatalogEntry& entry : stored.entries) inventory.listed.push_back(entry.descriptor);
    return inventory;
  }
  Response listed = list_filters(core.state().catalog(), page, stored);
  auto* filters = std::get_if<response::Filters>(&listed);
  if (filters == nullptr) return listed;
  inventory.listed = std::move(filters->descriptors);
  if (page.after.empty()) inventory.unlisted = unlisted_filters(core);
  return inventory;
}

}  // namespace

// The `replica` of one call's `serve`.
struct ReplicaService::Context {
  Replica& replica;
  std::optional<Reading>& reading;
  std::uint64_t call_id;
  ReplyTo& reply_to;

  [[nodiscard]] Outcome report() const { return replica.report(); }
  [[nodiscard]] Outcome take_lead(const request::TakeLead& order) const {
    return replica.on_take_lead(order);
  }

  // Even if the copy is old, incomplete or damaged (R20). It changes nothing.
  [[nodiscard]] Outcome list_copy(const request::Inventory& request) const {
    Core& core = replica.core();
    if (request.of_leader && replica.leader() == nullptr) return response::NotLeader{core.record};
    if ((request.of_leader && !replica.leader()->serves(core)) || reading) return response::Busy{};
    request::List page = request.page;
    if (core.has_data() && core.state().catalog().all_resident()) return inventory_of(core, page, {});
    const std::uint64_t serial = core.next_serial();
    if (core.has_data()) {
      page.limit += overread(core.state().catalog());
      core.submit(serial, job::ReadCatalog{std::move(page)});
    } else {
      core.submit(serial, job::Salvage{core.context.view->shards, &core.context.memory, std::move(page)});
    }
    reading = {serial, request, call_id, std::move(reply_to)};
    return std::nullopt;
  }
};

void ReplicaService::on_call(Replica& replica, const Call& call, ReplyTo reply_to) {
  const Context context{replica, reading_, call.id, reply_to};
  const auto serve = [&context]<class Op>(const Op& op) -> Outcome {
    if constexpr (Op::traits.answered_by == request::any_replica) return op.serve(context);
    INVARIANT(!"the LeaderService answers this");
  };
  if (Outcome outcome = std::visit(serve, *call.request)) {
    replica.core().context.out.replies.emplace_back(std::move(reply_to),
                                                    Reply{.id = call.id, .response = *std::move(outcome)});
  }
}

bool ReplicaService::on_disk(Replica& replica, const DiskResult& result) {
  if (!reading_ || reading_->serial != result.serial) return false;
  Core& core = replica.core();
  auto [serial, request, call_id, reply_to] = *std::move(reading_);
  reading_.reset();
  Response response = response::Inventory{.unreadable = true};
  if (!core.owns_data_read_by(serial)) {
    response = response::Busy{};
  } else if (const auto* stored = std::get_if<StoredPage>(&result.outcome)) {
    response = inventory_of(core, request.page, *stored);
  } else if (request.of_leader) {
    replica.on_disk(result);
    response = response::Busy{};
  }
  core.context.out.replies.emplace_back(std::move(reply_to),
                                        Reply{.id = call_id, .response = std::move(response)});
  return true;
}

}  // namespace bloomery::node
