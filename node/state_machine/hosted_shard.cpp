#include "node/state_machine/hosted_shard.hpp"

#include <utility>

#include "common/base/overloaded.hpp"
#include "common/wire/codec.hpp"
#include "node/shard/partitions/extent.hpp"

namespace bloomery::node {

bool HostedShard::on_message(const Envelope& envelope) {
  if (!replica.on_message(envelope)) return false;
  if (const auto* reserve = std::get_if<message::Reserve>(&envelope.message))
    on_reserve(envelope.from, *reserve);
  return true;
}

void HostedShard::on_reserve(NodeId leader, const message::Reserve& reserve) {
  if (reserve.memory.bytes == 0) return static_cast<void>(machine.holds.release(reserve.memory.id));
  const std::optional<Extent> filter = codec::decode<Extent>(reserve.footprint);
  if (!filter) return;
  // It must not leave memory to make room for its own growth.
  if (filter->growing != 0 && machine.loaded())
    static_cast<void>(state().partitions().touch(filter->growing));
  using Held = MemoryHolds::Outcome;
  const std::uint64_t ceiling = context.memory.filter_ceiling();
  const Held outcome = filter->bytes_on(context.self, id, context.view->records) > ceiling
                           ? Held::too_large
                           : machine.holds.hold(reserve.memory);
  message::Reserved answer{.id = reserve.memory.id, .making_room = outcome == Held::making_room};
  if (outcome != Held::held) answer.only_free = outcome == Held::refused ? 0 : ceiling;
  replica.group().send(leader, answer);
}

void HostedShard::on_disk(DiskResult result) {
  const std::uint64_t serial = result.serial;
  ShardCache* cache = machine.loaded() ? &machine.cache() : nullptr;
  std::visit(
      Overloaded{[&](outcome::PagesWritten& written) {
                   --context.checkpoints.slices;
                   if (cache != nullptr) cache->checkpoints.on_written(serial);
                   replica.on_disk(serial, written);
                 },
                 [&](outcome::ColdFetched& read) {
                   if (cache != nullptr) cache->fetcher.on_fetched(serial, std::move(*read.fetched));
                 },
                 [&](Schedule& later) {
                   if (cache != nullptr) cache->fetcher.on_schedule(serial, later);
                 },
                 [](StoredPage& /*is_for_a_service*/) {}, [](outcome::ColdMeasured& /*is_for_a_service*/) {},
                 [&](outcome::Salvaged& salvaged) {
                   if (!replica.awaits_salvage(serial)) return;
                   machine.load(std::move(*salvaged.shard));
                   replica.on_salvaged();
                 },
                 [&](outcome::Scrubbed& scrubbed) {
                   if (scrubbed.damage) repair_.on_scrubbed(serial, *scrubbed.damage);
                 },
                 [&](outcome::Damaged& damaged) {
                   if (result.second_look &&
                       repair_.retries_snapshot(serial, damaged.cause, *result.second_look))
                     return replica.on_disk(serial, outcome::SnapshotRead{.abandoned = true});
                   replica.on_disk(serial, std::move(damaged));
                 },
                 [&](auto& of_the_log) { replica.on_disk(serial, std::move(of_the_log)); }},
      result.outcome);
}

void HostedShard::on_suspicion(std::string key) {
  if (machine.loaded()) context.submit(id, job::Scrub{std::move(key)});
}

void HostedShard::on_tick() {
  machine.holds.expire();
  repair_.on_tick();
  if (machine.loaded()) {
    state().catalog().on_tick(context.time.awake());
    state().partitions().on_tick(context.time.awake());
    machine.cache().fetcher.keep_needed(replica.log());
  }
  replica.on_tick();
}

void HostedShard::flush() {
  backlog.update();
  replica.flush();
  if (!machine.loaded()) return;
  machine.cache().fetcher.advance(replica.log());
  machine.cache().checkpoints.advance(replica.log());
}

std::optional<IdleReplica> HostedShard::idle() const {
  if (machine.loaded() && !(machine.cache().fetcher.idle() && machine.cache().checkpoints.idle()))
    return std::nullopt;
  return machine.holds.empty() && repair_.idle() ? replica.idle() : std::nullopt;
}

void HostedShard::wake(const IdleReplica& idle) {
  replica.wake(idle);
  backlog.update();
  if (!machine.loaded()) return;
  state().catalog().on_tick(context.time.awake());
  state().partitions().on_tick(context.time.awake());
}

response::Report HostedShard::report() const {
  const LocalCopy& copy = replica.copy();
  response::Report report{record(), copy.completeness(), replica.log().last()};
  report.damage = copy.damage();
  report.mark = replica.group().mark();
  report.reach = copy.reach();
  if (machine.loaded()) {
    report.open_loss = replica.log().history().open_loss();
    report.applied = state().applied().index;
    report.bytes = state().bytes_with_cold();
    // An old router would take the digests of two versions for replicas that differ.
    if (context.view->version == newest_version) report.digest = state().last_digest();
  }
  return report;
}

}  // namespace bloomery::node
