#include "tests/router/service/scripted_cluster.hpp"

#include "common/base/overloaded.hpp"
#include "node/shard/catalog/listing.hpp"
#include "node/shard/payload.hpp"
#include "tests/node/shard/serve_read.hpp"

namespace bloomery::test {

ScriptedCluster::ScriptedCluster(std::uint32_t shards, Router::Options options)
    : truth{.id = 42, .shards = shards, .replicas = nodes}, router(*this, client, options, 11, defer) {
  for (NodeId node = 1; node <= nodes; ++node) {
    truth.members.push_back({node, fmt::format("n{}", node), "nowhere:1"});
    truth.cluster_of[node] = truth.id;
    for (ShardId shard = 0; shard < shards; ++shard) {
      states_.try_emplace({node, shard}, shard, shards, budget_, node::ShardState::Contents{});
    }
  }
  truth.present = truth.members;
  truth.records.assign(shards, {.version = 1, .epoch = 1, .leader = 1, .in_sync = {1, 2, 3}});
}

void ScriptedCluster::send(const Member& node, const Call& call) {
  log.push_back({node.id, call});
  in_flight_.push_back(log.back());
}

void ScriptedCluster::publish(const ClusterView& view) {
  const auto shared = std::make_shared<const ClusterView>(view);
  client.on_view(shared);
  router.on_view(shared);
}

void ScriptedCluster::elect(ShardId shard, NodeId leader) {
  ShardRecord& record = truth.records.at(shard);
  record = {record.version + 1, record.epoch + 1, leader, record.in_sync};
}

void ScriptedCluster::deliver() {
  while (!in_flight_.empty() || !turn_ends_.empty()) {
    for (const auto& task : std::exchange(turn_ends_, {})) task();
    if (in_flight_.empty()) continue;
    const Sent next = in_flight_.front();
    in_flight_.pop_front();
    if (dead.contains(next.node)) {
      client.on_closed(next.node);
    } else if (auto reply = frozen.contains(next.node) ? std::nullopt : network(next.node, next.call)) {
      client.on_reply(*std::move(reply));
    }
  }
}

void ScriptedCluster::run_for(Duration span) {
  deliver();
  for (const Instant end = now_ + span; now_ < end; deliver()) {
    now_ += tick;
    shard_time += tick;
    for (const auto& task : std::exchange(timers_, {})) task();
    client.on_tick();
    router.on_tick();
  }
}

Reply ScriptedCluster::serve(NodeId node, const Call& call) {
  if (call.shard >= truth.shards)
    return {call.id, {}, make_error(ErrorCode::invalid_request, "no such shard")};
  const ShardRecord& record = truth.records[call.shard];
  if (std::holds_alternative<request::Inspect>(*call.request)) {
    const node::ShardState& replica = state(node, call.shard);
    const LogPosition applied = replica.applied();
    return {call.id,
            {},
            response::Report{record, Completeness::whole, applied, applied.index, 0, replica.last_digest()}};
  }
  if (record.leader != node) return {call.id, {}, response::NotLeader{record}};
  return {call.id, shard_time, lead(call.shard, node, call)};
}

Response ScriptedCluster::lead(ShardId shard, NodeId node, const Call& call) {
  const node::ShardState& own = state(node, shard);
  const Overloaded cases{
      [&](const request::Check& check) { return test::serve_read(own, check); },
      [&](const request::Measure& measure) { return test::serve_read(own, measure); },
      [&](const request::ReadRecords& read) { return test::serve_read(own, read); },
      [&](const request::WriteRecord& write) {
        return commit(shard, CatalogWrite<request::WriteRecord>{call.ticket, write});
      },
      [&](const request::DropPage& page) {
        return commit(shard, CatalogWrite<request::DropPage>{call.ticket, page});
      },
      [&](const request::MeasureMany& many) -> Response {
        response::Measurements all;
        for (const request::Measure& one : many.filters)
          all.each.push_back(node::measure(own.partitions(), one, own.time()));
        return all;
      },
      [&](const request::List& page) { return node::list_filters(own.catalog(), page); },
      [&](const request::Scan& scan) { return node::scan_names(own.catalog(), scan); },
      [&](const request::SetExpiry& set) {
        return commit(shard, CatalogWrite<request::SetExpiry>{call.ticket, set});
      },
      [&](const request::Lookup& lookup) -> Response {
        const std::optional<Descriptor> found = own.catalog().find(lookup.name);
        return found ? response::Filters{{*found}} : response::Filters{};
      },
      [&](const request::Add& add) {
        return commit(shard, command::Add{call.ticket, std::make_shared<KeyBatch>(add.keys)});
      },
      [&](const request::Create& wanted) { return create(shard, call.ticket, wanted.descriptor); },
      [&](const request::Drop& target) { return drop(shard, call.ticket, target); },
      [&](const request::Digest& digest) { return commit(shard, digest); },
      [](const auto& /*ping*/) -> Response { return response::Success{}; }};
  return std::visit(cases, *call.request);
}

Response ScriptedCluster::commit(ShardId shard, const Command& command) {
  const ShardRecord& record = truth.records.at(shard);
  const LogIndex index = state(record.leader, shard).applied().index + 1;
  Response leaders;
  for (const NodeId node : record.in_sync) {
    Response response =
        state(node, shard)
            .apply({{record.epoch, index}, shard_time, {}, node::payload_of(command), truth.version});
    if (node == record.leader) leaders = std::move(response);
  }
  return leaders;
}

Response ScriptedCluster::create(ShardId home, const Ticket& ticket, Descriptor descriptor) {
  descriptor.id = next_filter_++;
  Response response = commit(home, command::Create{ticket, descriptor});
  if (!std::holds_alternative<response::Busy>(response)) return response;
  const LogPosition stamp = state(truth.records[home].leader, home).applied();
  for (ShardId shard = 0; shard < truth.shards; ++shard)
    commit(shard, request::MakePartitions{descriptor, home, stamp});
  commit(home, command::FinishStep{descriptor.name, stamp.index});
  return response;
}

Response ScriptedCluster::drop(ShardId home, const Ticket& ticket, const request::Drop& target) {
  Response response = commit(home, CatalogWrite<request::Drop>{ticket, target});
  if (!std::holds_alternative<response::Busy>(response)) return response;
  const node::ShardState& own = state(truth.records[home].leader, home);
  const LogPosition stamp = own.applied();
  const FilterId filter = own.catalog().entry(target.name).value().descriptor.id;
  for (ShardId shard = 0; shard < truth.shards; ++shard)
    commit(shard, request::RemovePartitions{filter, home, stamp});
  commit(home, command::FinishStep{target.name, stamp.index});
  return response;
}

}  // namespace bloomery::test
