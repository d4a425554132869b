#include "tests/node/serving/hosts.hpp"

#include <gtest/gtest.h>

#include <utility>

namespace bloomery::test {

Hosts::Hosts(const Setup& setup)
    : view_{
          .id = 1, .shards = 1, .replicas = setup.nodes, .records = {setup.record}, .target = Placement(1)} {
  for (NodeId id = 1; id <= setup.nodes; ++id) {
    view_.founders.push_back(id);
    view_.members.push_back({.id = id, .name = fmt::format("n{}", id)});
    view_.alive.insert(id);
    view_.target[0].push_back(id);
  }
  for (const NodeId id : view_.founders) {
    Machine& machine = machines_.try_emplace(id, setup.memory).first->second;
    std::map<ShardId, node::RecoveredShard> shards;
    shards.emplace(0, machine.storage.recover(0, 1, machine.memory).value());
    machine.host.emplace(node::Host::Setup{id, id, true, setup.tuning}, *this, machine.memory,
                         std::make_shared<const ClusterView>(view_), std::move(shards));
  }
}

Hosts::Awaited Hosts::send(NodeId to, Request request, Ticket ticket) {
  auto awaited = std::make_shared<std::optional<Reply>>();
  machines_.at(to).host->on_call(
      {.ticket = ticket, .request = std::make_shared<const Request>(std::move(request))},
      [awaited](Reply reply) {
        EXPECT_FALSE(awaited->has_value()) << "a call was answered twice";
        *awaited = std::move(reply);
      });
  settle();
  return awaited;
}

void Hosts::run_for(Duration span) {
  for (const Instant end = now_ + span; now_ < end; settle()) {
    now_ += node::timing::tick;
    for (auto& [id, machine] : machines_) machine.host->on_tick(shortage);
  }
}

void Hosts::settle() {
  for (bool busy = true; std::exchange(busy, false);) {
    for (auto& [id, machine] : machines_) busy = step(id, machine) || busy;
  }
}

void Hosts::publish(const ShardRecord& record) {
  view_.records = {record};
  show_view();
}

void Hosts::show_view() {
  for (auto& [id, machine] : machines_) {
    if (!cut_off.contains(id)) machine.host->on_view(std::make_shared<const ClusterView>(view_));
  }
}

bool Hosts::step(NodeId id, Machine& machine) {
  node::Host& host = *machine.host;
  node::Outbox out = host.take_outbox();
  for (auto& [reply_to, reply] : out.replies) reply_to(std::move(reply));

  std::ranges::move(out.disk_jobs, std::back_inserter(machine.jobs));
  const bool uses_disk = !machine.jobs.empty() && !slow_disks.contains(id);
  for (const node::DiskJob& job :
       uses_disk ? std::exchange(machine.jobs, {}) : std::vector<node::DiskJob>{}) {
    if (std::holds_alternative<node::job::WriteLog>(job.work)) {
      host.on_disk(machine.storage.write_log({&job, 1}).value().at(0));
    } else if (std::optional<node::DiskResult> result = machine.storage.run(job).value()) {
      host.on_disk(*std::move(result));
    }
  }
  if (cut_off.contains(id)) return uses_disk || out.unfinished;

  const auto deliver = [&](const auto& messages) {
    for (const auto& [to, message] : messages) {
      if (!cut_off.contains(to)) machines_.at(to).host->on_message(message);
    }
    return !messages.empty();
  };
  bool sent = deliver(out.messages);
  sent = deliver(out.heartbeats) || sent;
  sent = deliver(out.heartbeat_replies) || sent;
  for (const auto& [to, call] : out.calls) {
    machines_.at(to).host->on_call(call, [&host](Reply reply) { host.on_reply(std::move(reply)); });
  }
  for (const node::Swap& swap : out.swaps) {
    const bool matches = view_.records[0] == swap.expected;
    if (matches) view_.records = {swap.next};
    host.on_swap(swap, {matches ? SwapOutcome::swapped : SwapOutcome::refused, view_.records[0]});
  }
  raise_marks(view_.marks, out.marks);
  const bool stored = !out.swaps.empty() || !out.marks.empty();
  if (stored) show_view();
  return uses_disk || out.unfinished || stored || sent || !out.calls.empty() || !out.replies.empty();
}

}  // namespace bloomery::test
