#include "node/serving/census.hpp"

#include <utility>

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

Response count_page(const Core& core, const request::List& page, const StoredPage& stored) {
  response::Census census;
  if (!core.has_data()) {
    for (const CatalogEntry& entry : stored.entries) census.listed.push_back(entry.descriptor);
    return census;
  }
  Response listed = list_filters(core.state().catalog(), page, stored);
  auto* filters = std::get_if<response::Filters>(&listed);
  if (filters == nullptr) return listed;
  census.listed = std::move(filters->descriptors);
  if (page.after.empty()) census.unlisted = unlisted_filters(core);
  return census;
}

}  // namespace

void CensusTaker::on_call(Replica& replica, Call call, ReplyTo reply_to) {
  Core& core = replica.core();
  const auto answer = [&](Response response) {
    core.context.out.replies.emplace_back(std::move(reply_to),
                                          Reply{.id = call.id, .response = std::move(response)});
  };
  const auto& census = std::get<request::Census>(*call.request);
  if (census.of_leader && replica.leader() == nullptr) return answer(response::NotLeader{core.record});
  if ((census.of_leader && !replica.leader()->serves(core)) || reading_) {
    return answer(response::Busy{});
  }
  request::List page = census.page;
  if (core.has_data() && core.state().catalog().all_resident()) return answer(count_page(core, page, {}));
  const std::uint64_t serial = core.next_serial();
  if (core.has_data()) {
    page.limit += overread(core.state().catalog());
    core.submit(serial, job::ReadCatalog{std::move(page)});
  } else {
    core.submit(serial, job::Salvage{core.context.view->shards, &core.context.memory, std::move(page)});
  }
  reading_ = {serial, std::move(call), std::move(reply_to)};
}

bool CensusTaker::on_disk(Replica& replica, const DiskResult& result) {
  if (!reading_ || reading_->serial != result.serial) return false;
  Core& core = replica.core();
  auto [serial, call, reply_to] = *std::move(reading_);
  reading_.reset();
  const auto& census = std::get<request::Census>(*call.request);
  Response response = response::Census{.unreadable = true};
  if (!core.owns_data_read_by(serial)) {
    response = response::Busy{};
  } else if (const auto* stored = std::get_if<StoredPage>(&result.outcome)) {
    response = count_page(core, census.page, *stored);
  } else if (census.of_leader) {
    replica.on_disk(result);
    response = response::Busy{};
  }
  core.context.out.replies.emplace_back(std::move(reply_to),
                                        Reply{.id = call.id, .response = std::move(response)});
  return true;
}

}  // namespace bloomery::node
