#include "node/serving/many_adder.hpp"

#include <algorithm>
#include <memory>
#include <type_traits>
#include <utility>

#include "node/serving/admission.hpp"

namespace bloomery::node {
namespace {

using filter::Answer;

// A replica applies an entry only with all its filters in memory, so they may take this part of it at most.
constexpr std::uint64_t entry_memory_share = 16;

// Closer than this to a ticket's deadline, its router would give up before another attempt has ended.
constexpr Duration resend_margin = 2500ms;

const FilterShares& shares_of(const PendingCall& pending) {
  return std::get<request::AddMany>(*pending.call.request).keys;
}

std::shared_ptr<const FilterShares> only_those(const FilterShares& keys, const std::vector<bool>& chosen) {
  const auto some = std::make_shared<FilterShares>();
  keys.for_each([&](std::size_t index, std::size_t first) {
    if (!chosen[index]) return;
    some->shares.push_back(keys.shares[index]);
    std::ranges::copy(keys.hashes_of(index, first), std::back_inserter(some->hashes));
  });
  return some;
}

std::vector<Answer> spread_over(const FilterShares& keys, const std::vector<bool>& chosen,
                                std::vector<Answer> given) {
  if (given.size() == keys.hashes.size()) return given;
  std::vector all(keys.hashes.size(), Answer::unsettled);
  const Answer* next = given.data();
  keys.for_each([&](std::size_t index, std::size_t first) {
    const std::size_t count = chosen[index] ? keys.shares[index].keys : 0;
    std::copy_n(std::exchange(next, next + count), count, all.data() + first);
  });
  return all;
}

// The replies to the Adds of one call, which come when the outbox is carried out.
struct LeftShares {
  const TickClock& time;
  Instant no_resend_from;
  bool kept = false;  // the ticket
  ReplyTo reply_to;
  std::uint64_t call = 0;
  response::ManyAnswers result;
  std::size_t awaited = 0;
  std::optional<Reply> refusal;  // the caller must send the whole call again

  // One share that must wait is not to fail the others. Under a client's id the router can ask for it alone,
  // as after NoPartition. Under its own it can only repeat the whole call, while there is time.
  [[nodiscard]] Response in_place_of_busy() const {
    if (kept) return response::NoPartition{};
    if (time.awake() < no_resend_from) return response::Busy{};
    return Error{ErrorCode::unavailable,
                 "the filter cannot take writes now; the outcome of the add is unknown"};
  }

  void take(std::uint32_t share, Reply reply) {
    if (std::holds_alternative<response::Busy>(reply.response)) reply.response = in_place_of_busy();
    if (std::holds_alternative<response::Expired>(reply.response))
      reply.response = Error{ErrorCode::unavailable, "time ran out; the outcome of the add is unknown"};
    const auto note = [&]<class Given>(Given& outcome) {
      if constexpr (std::is_constructible_v<decltype(response::ManyAnswers::Apart::outcome), Given>) {
        response::ManyAnswers::Apart& apart = result.apart.emplace_back();
        apart.share = share;
        apart.outcome = std::move(outcome);
      } else {
        refusal = reply;
      }
    };
    std::visit(note, reply.response);
    if (--awaited == 0) reply_to(refusal ? *std::move(refusal) : Reply{call, reply.time, std::move(result)});
  }
};

}  // namespace

std::vector<bool> ManyAdder::choose_logged(const FilterShares& keys) {
  std::uint64_t room = shard_.context.memory.limit() / entry_memory_share;
  std::vector<bool> chosen;
  chosen.reserve(keys.shares.size());
  for (const Partition* partition : ready_partitions(shard_, keys)) {
    const std::uint64_t bytes = partition != nullptr ? partition->state->bytes() : UINT64_MAX;
    // Only the reply to an Add tells that a partition should split.
    chosen.push_back(bytes <= std::min(room, shard_.context.tuning.split_bytes));
    if (chosen.back()) room -= bytes;
  }
  return chosen;
}

void ManyAdder::add(PendingCall pending, Duration time_left) {
  const Instant no_resend_from = shard_.context.time.awake() + time_left - resend_margin;
  const FilterShares& keys = shares_of(pending);
  std::vector<bool> chosen = choose_logged(keys);
  const auto count = static_cast<std::size_t>(std::ranges::count(chosen, true));
  if (count == 0)
    return add_the_rest(pending, no_resend_from, std::vector(keys.hashes.size(), Answer::unsettled));

  command::AddMany entry{pending.call.ticket, {pending.call.request, &keys}};
  if (count < chosen.size()) entry.keys = only_those(keys, chosen);
  proposer_.propose(std::move(entry), [this, no_resend_from, pending = std::move(pending),
                                       chosen = std::move(chosen)](Response response) mutable {
    auto* applied = std::get_if<response::Answers>(&response);
    if (applied == nullptr) return replier_.send(pending, std::move(response));
    add_the_rest(pending, no_resend_from,
                 spread_over(shares_of(pending), chosen, std::move(applied->answers)));
  });
}

void ManyAdder::add_the_rest(PendingCall& pending, Instant no_resend_from, std::vector<Answer> answers) {
  if (!filter::has_unsettled(answers))
    return replier_.send(pending, response::ManyAnswers{std::move(answers)});
  const FilterShares& keys = shares_of(pending);
  const auto left = std::make_shared<LeftShares>(LeftShares{shard_.context.time,
                                                            no_resend_from,
                                                            pending.call.ticket.kept,
                                                            std::move(pending.reply_to),
                                                            pending.call.id,
                                                            {std::move(answers)}});
  keys.for_each([&](std::size_t index, std::size_t first) {
    const FilterShares::Share& share = keys.shares[index];
    if (!filter::has_unsettled(std::span{left->result.answers}.subspan(first, share.keys))) return;
    const Hashes hashes = keys.hashes_of(index, first);
    KeyBatch batch{{share.filter, share.generation}, {{0, share.keys}}, {hashes.begin(), hashes.end()}};
    batch.quota_left = keys.quota_left;
    ++left->awaited;
    receive_(
        {{pending.call.id, pending.call.shard, ticket_of_share(pending.call.ticket, share, hashes),
          std::make_shared<const Request>(request::Add{std::move(batch)})},
         [left, index](Reply reply) { left->take(static_cast<std::uint32_t>(index), std::move(reply)); }});
  });
}

}  // namespace bloomery::node
