#pragma once

#include <string_view>

#include "common/filter/core/filter_kind.hpp"
#include "common/protocol/key_batch.hpp"
#include "common/protocol/last_add.hpp"
#include "common/protocol/response.hpp"

// What a file in ops/ must hold, and what it may use. Its members that take `auto&` are instantiated only in
// node/, so a router includes the same file and links nothing of the node. Data members are stored and wire
// format: add at the end.
//
// needs(need) names what must be in memory before `serve` or `apply` looks at the shard:
//   need.name(name)                                its catalog entry
//   need.name_to_drop(name)                        that, and its filter if that lies wholly in this shard
//   need.filter(id, use)                           the filter's partitions in this shard
//   need.earlier_reply(ticket, hashes, partition)  what another attempt left; after the partition's filter
//
// serve(leader) runs under the leader's lease. It returns a response, or what one of the last nine returns:
//   leader.shard(), .now(), .ticket()      the shard, to read; its time; the call's ticket
//   leader.place(descriptor)               gives a new filter its id and its first shard
//   leader.keep_alive(import)              notes that the import's router is alive
//   leader.splits()                        the SplitPlanner of the names whose home this is
//   leader.is_oversized(id)                whether a partition should split
//   leader.ready_partitions(shares)        each one's partition, or null if it needs a call of its own
//   leader.note_scanned(filter)            lets it leave memory first, unless others have used it there
//   leader.divide(request)                 fills a partition's halves
//   leader.propose(command)                logs it, even on a full disk, and replies with what `apply` gives
//   leader.propose(command, bytes, where)  likewise unless space is short, once every replica has set `bytes`
//                                          aside for a new filter's Descriptor or a growing PartitionId
//   leader.propose(command, bytes, id, n)  likewise for several partitions, of which `id` grows most, by `n`
//   leader.propose_keys(request)           logs a KeyWrite unless space is short; an Add may grow the filter
//   leader.propose_shares()                sees an AddMany through, unless space is short
//   leader.propose_claim(request)          logs it unless space is short, or claims have all theirs
//   leader.read_catalog(request)           replies with request.answer(catalog, that page of the stored one)
//   leader.measure_anywhere(request)       replies with request.answer(its measures(), of cold filters too)
//
// serve(replica), if any replica answers, has replica.report(), .take_lead(request), .list_copy(request) and
// .note_checks(counts).
//
// apply(shard) must give every replica the same state (R7), so it may look at nothing but its argument:
//   shard.shard(), .applied(), .time(), .version()  the shard's number, and what its entry says
//   shard.wall_time()                               its leader's clock, to show to people; 0 in version 1
//   shard.partitions(), .catalog()                  node/shard's PartitionTable and Catalog
//   shard.records()                                 its RecordTable
//   shard.catalog_replies(), .fences()              the guards against repeats (R14) and late commands (R5)
namespace bloomery {

enum class Use : std::uint8_t {
  bits,          // refused if the filter is damaged
  layers,        // only its shape and counts
  when_applied,  // the leader logs it without a look at the filter, which may be too large to fetch
  drop,          // likewise, and applying it does not need the bits either
  scan,          // as `bits`, but it is no reason to keep the filter in memory
};

// Empty if the reply comes later.
using Outcome = std::optional<Response>;

namespace request {

enum AnsweredBy : std::uint8_t { leader_only, any_replica };
enum Effect : std::uint8_t {
  read_only,
  client_write,    // held back after a loss until the shard has a majority again (R12)
  internal_write,  // between shards, or for an operator
};
enum Repeat : std::uint8_t {
  idempotent,
  ticketed,      // a repeat gets the first reply (R14)
  at_most_once,  // likewise, and a second run does harm, so none is risked if that reply is out of reach
};
enum Body : std::uint8_t { small, with_keys, with_pages, with_shares };
enum OpenLoss : std::uint8_t { refused_in_loss, allowed_in_loss };  // until the filters are marked (R20)

// It has no defaults, so an operation must decide each.
struct Traits {
  constexpr Traits(AnsweredBy who, Effect what, Repeat again, Body carries, OpenLoss loss)
      : answered_by(who), effect(what), repeat(again), body(carries), open_loss(loss) {}

  [[nodiscard]] constexpr bool is_write() const { return effect == client_write; }
  [[nodiscard]] constexpr bool needs_ticket() const { return repeat != idempotent; }
  [[nodiscard]] constexpr bool safe_to_repeat() const { return repeat != at_most_once; }
  [[nodiscard]] constexpr bool waits_for_log_room() const { return is_write() && body != small; }

  AnsweredBy answered_by;
  Effect effect;
  Repeat repeat;
  Body body;
  OpenLoss open_loss;
};

}  // namespace request

// Stands for what the node passes.
struct AnyContext;

// weight() is about what its keys or pages take.
template <class T>
concept Weighed = requires(const T op) { std::uint64_t{op.weight()}; };

// `name` is its word in metrics and messages, `answer_field` what the HTTP API calls its answers, and
// `capability` what the filter's kind must offer, if anything.
template <class Op>
concept KeyOperation = requires(const Op op) {
  KeyBatch{op.keys};
  std::string_view{Op::name};
  std::string_view{Op::answer_field};
  filter::Capability{Op::capability};
};

// valid() is whether the parts of what was decoded agree, so that acting on it is safe. Besides its `Reply`,
// any request may get an Error, NoPartition, NotLeader, Busy or Expired.
template <class Op>
concept Operation =
    requires(const Op op, AnyContext& context) {
      Response{std::declval<typename Op::Reply>()};
      request::Traits{Op::traits};
      bool{op.valid()};
      op.needs(context);
      Outcome{op.serve(context)};
    } && (Op::traits.body == request::small || Weighed<Op>) &&
    (Op::traits.body != request::with_keys || KeyOperation<Op>);

// What the log holds. A request that needs no ticket can be its own logged form.
template <class T>
concept LoggedCommand = requires(const T command, AnyContext& context) {
  bool{command.valid()};
  command.needs(context);
  Response{command.apply(context)};
};

}  // namespace bloomery
