#include "node/shard/partitions/partition.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::node {
namespace {

using filter::Answer;

constexpr ProtocolVersion renewing_repeats = 2;
constexpr ProtocolVersion no_overfill = 2;
constexpr ProtocolVersion forgetting_unions = 2;

// A remembered reply is one of these. The first two are followed by a bit or a byte for each key.
enum class Packing : char { bits, bytes, all_no, all_yes };

std::string pack_bytes(std::span<const Answer> answers) {
  std::string packed{static_cast<char>(Packing::bytes)};
  return packed.append(reinterpret_cast<const char*>(answers.data()), answers.size());
}

std::string pack(std::span<const Answer> answers) {
  if (has_answer(answers, Answer::unsettled)) return pack_bytes(answers);
  if (!has_answer(answers, Answer::yes)) return {static_cast<char>(Packing::all_no)};
  if (!has_answer(answers, Answer::no)) return {static_cast<char>(Packing::all_yes)};
  std::string packed{static_cast<char>(Packing::bits)};
  append_bits(packed, answers);
  return packed;
}

// False if `packed` cannot be the reply to a batch of this size.
bool unpack(std::string_view packed, std::span<Answer> answers) {
  if (const bool yes = packed.starts_with(static_cast<char>(Packing::all_yes));
      yes || packed.starts_with(static_cast<char>(Packing::all_no))) {
    std::ranges::fill(answers, yes ? Answer::yes : Answer::no);
    return true;
  }
  const bool bits = packed.starts_with(static_cast<char>(Packing::bits));
  if (packed.size() != 1 + (bits ? (answers.size() + 7) / 8 : answers.size())) return false;
  for (std::size_t key = 0; key < answers.size(); ++key) {
    const auto byte = static_cast<unsigned char>(packed[1 + (bits ? key / 8 : key)]);
    answers[key] = static_cast<Answer>(bits ? (byte >> (key % 8)) & 1U : byte);
  }
  return true;
}

void withhold_new(const Attempt& attempt, std::span<Answer> answers) {
  for (std::size_t key = 0; key < attempt.may_be_new.size(); ++key) {
    if (answers[key] == Answer::yes && attempt.may_be_new[key] != Answer::yes) answers[key] = Answer::no;
  }
}

filter::Overfill overfill_in(const Attempt& attempt) {
  return attempt.version >= no_overfill ? filter::Overfill::refused : filter::Overfill::allowed;
}

// A half's count is its share of its parent's, which may be 0 though it got a key.
bool holds_no_key(const filter::PartitionState& state) {
  const std::vector<filter::LayerState> layers = state.layers();
  if (std::ranges::any_of(layers, [](const auto& layer) { return layer.count > 0; })) return false;
  if (layers.front().geometry.depth == 0) return true;
  for (std::optional<filter::PageId> next = filter::PageId{}; next;) {
    const filter::Cut cut = state.cut(*next, 1);
    if (!cut.piece.pages.empty()) return false;
    next = cut.next;
  }
  return true;
}

}  // namespace

const PagedReplies& Partition::paged_replies() const {
  static const PagedReplies none;
  return timed_ ? timed_->paged_replies : none;
}

const ReplyMemory& Partition::replies() const {
  static const ReplyMemory none;
  return timed_ && timed_->replies ? *timed_->replies : none;
}

void Partition::set_replies(ReplyMemory replies) {
  if (replies.bytes() > 0) timed().replies = std::make_unique<ReplyMemory>(std::move(replies));
}

template <class Change>
void Partition::change_claims(Change change) {
  std::unique_ptr<ClaimTable>& table = timed().claims;
  if (!table) table = std::make_unique<ClaimTable>();
  change(*table);
  if (table->size() == 0) table.reset();
  drop_timed_if_empty();
}

void Partition::restore_claims(std::span<const ClaimedKey> claims) {
  change_claims([claims](ClaimTable& table) { table.insert(claims); });
}

void Partition::end_claims(std::span<const filter::KeyHash> hashes, std::span<const Answer> added) {
  if (claims() != nullptr) change_claims([&](ClaimTable& table) { table.end(hashes, added); });
}

std::uint64_t Partition::sweep(ShardTime now) {
  if (claims() != nullptr) change_claims([now](ClaimTable& table) { table.sweep(now); });
  if (!timed_) return 0;
  const std::uint64_t expired_bytes = timed_->paged_replies.sweep(now);
  if (timed_->replies) timed_->replies->sweep(now);
  if (replies().bytes() == 0) timed_->replies.reset();
  drop_timed_if_empty();
  return expired_bytes;
}

void Partition::set_rotation_due(std::optional<ShardTime> due) {
  if (due == rotation_due()) return;
  timed().rotation_due = due;
  drop_timed_if_empty();
}

std::optional<ShardTime> Partition::next_rotation(ShardTime now) const {
  if (!goal.kind().can(filter::Capability::rotate)) return std::nullopt;
  const std::optional<filter::EarlierSettings> earlier = earlier_settings();
  return now + filter::rotation_period(goal, earlier ? earlier->window_in(state->layers()) : 0);
}

void Partition::set_transition(const std::optional<filter::Transition>& transition) {
  if (transition == this->transition()) return;
  timed().transition = transition ? std::make_unique<filter::Transition>(*transition) : nullptr;
  drop_timed_if_empty();
}

std::optional<filter::EarlierSettings> Partition::earlier_settings() const {
  const std::optional<filter::Transition> under_way = transition();
  return under_way ? std::optional{under_way->earlier} : std::nullopt;
}

filter::LayerGeometry Partition::next_first_layer() const {
  const filter::LayerGeometry oldest = state->layers().front().geometry;
  const std::optional<filter::Transition> under_way = transition();
  return under_way ? under_way->first_layer.over(oldest.span()) : oldest;
}

void Partition::inherit_transition(const filter::LayerGeometry& first_layer,
                                   std::optional<filter::EarlierSettings> earlier) {
  if (!goal.kind().can(filter::Capability::rotate)) return;
  const std::vector<filter::LayerState> layers = state->layers();
  if (!earlier && filter::all_begin_with(layers, first_layer)) return;
  filter::Transition next = transition().value_or(filter::Transition{first_layer.over({})});
  next.earlier.include(earlier.value_or(filter::EarlierSettings{state->generation()}), layers);
  set_transition(next);
}

void Partition::set_handover(Handover handover) {
  if (handover == this->handover()) return;
  timed().handover = handover;
  if (handover.retired) {
    state = {};
    timed_->rotation_due.reset();
    timed_->claims.reset();
    timed_->transition.reset();
  }
  drop_timed_if_empty();
}

void Partition::set_rebuild(RebuildId id) {
  if (id == rebuild()) return;
  timed().rebuild = id;
  drop_timed_if_empty();
}

Partition::Timed& Partition::timed() {
  if (!timed_) timed_ = std::make_unique<Timed>();
  return *timed_;
}

void Partition::drop_timed_if_empty() {
  if (!has_replies() && !timed_->claims && !timed_->rotation_due && timed_->handover == Handover{} &&
      timed_->rebuild == 0 && !timed_->transition)
    timed_.reset();
}

Partition::Earlier Partition::recall(const Attempt& attempt) const {
  if (Earlier paged = paged_replies().find(attempt)) return paged;
  if (replies().find(attempt.ticket.id, attempt.now) != nullptr)
    return replies().replies().at(attempt.ticket.id);
  if (!has_answer(attempt.inherited, Answer::yes) && !has_answer(attempt.inherited, Answer::no))
    return std::nullopt;
  return ReplyMemory::Remembered{.reply = pack(attempt.inherited)};
}

std::optional<std::vector<Answer>> Partition::earlier_answers(const Attempt& attempt,
                                                              std::size_t keys) const {
  const Earlier earlier = recall(attempt);
  if (!earlier) return std::nullopt;
  std::vector<Answer> answers(keys);
  if (!unpack(earlier->reply, answers)) return std::nullopt;
  return answers;
}

void Partition::remember(const Attempt& attempt, const Earlier& earlier, std::string_view reply) {
  const ShardTime until = std::max(remembered_until(attempt.ticket), earlier ? earlier->until : ShardTime{});
  timed().paged_replies.remember(attempt, until, reply);
}

void Partition::add(const Attempt& attempt, std::span<const filter::KeyHash> hashes,
                    std::span<Answer> answers) {
  const Earlier earlier = recall(attempt);
  const filter::RepeatedAdd repeated = goal.kind().repeated_add();
  if (!earlier || !unpack(earlier->reply, answers)) {
    state->add(hashes, answers, overfill_in(attempt));
    end_claims(hashes, answers);
    withhold_new(attempt, answers);
    // Where keys never leave, an add that found them all gives the same reply whenever it is run.
    const bool keys_stay =
        repeated == filter::RepeatedAdd::changes_nothing && !goal.kind().can(filter::Capability::remove);
    if (earlier || !keys_stay || has_answer(answers, Answer::yes) || has_answer(answers, Answer::unsettled)) {
      remember(attempt, earlier, pack(answers));
    }
  } else if (repeated == filter::RepeatedAdd::renews && attempt.version >= renewing_repeats) {
    // Its keys may have left since, and must stay for a window after this reply too.
    std::vector<Answer> renewed(answers.size());
    state->add(hashes, renewed);
    end_claims(hashes, renewed);
    withhold_new(attempt, renewed);
    std::ranges::transform(answers, renewed, answers.begin(),
                           [](Answer first, Answer now) { return first == Answer::unsettled ? now : first; });
    remember(attempt, earlier, pack(answers));
    std::ranges::transform(answers, renewed, answers.begin(),
                           [](Answer first, Answer now) { return now == Answer::unsettled ? now : first; });
  } else {
    // A key that was settled before may have been removed since, and claimed again.
    std::vector<Answer> added{answers.begin(), answers.end()};
    state->add_unsettled(hashes, answers, overfill_in(attempt));
    std::ranges::transform(added, answers, added.begin(), [](Answer first, Answer now) {
      return first == Answer::unsettled ? now : Answer::unsettled;
    });
    end_claims(hashes, added);
    withhold_new(attempt, answers);
    remember(attempt, earlier, pack(answers));
  }
  if (!rotation_due()) set_rotation_due(next_rotation(attempt.now));
}

void Partition::remove(const Attempt& attempt, std::span<const filter::KeyHash> hashes,
                       std::span<Answer> answers) {
  const Earlier earlier = recall(attempt);
  if (!earlier || !unpack(earlier->reply, answers)) {
    state->remove(hashes, answers, overfill_in(attempt));
  } else if (has_answer(answers, Answer::unsettled)) {
    const std::vector<filter::KeyHash> open = filter::unsettled_hashes(hashes, answers);
    std::vector<Answer> fresh(open.size());
    state->remove(open, fresh);
    auto next = fresh.begin();
    for (Answer& answer : answers) answer = answer == Answer::unsettled ? *next++ : answer;
  }
  remember(attempt, earlier, pack(answers));
}

void Partition::claim(Lease lease, ShardTime now, std::span<const filter::KeyHash> hashes,
                      std::span<ClaimAnswer> answers) {
  std::vector<Answer> present(answers.size());
  state->check(hashes, present);
  change_claims([&](ClaimTable& table) { table.claim(lease, now, hashes, present, answers); });
}

void Partition::release(const Attempt& attempt, std::span<const filter::KeyHash> hashes,
                        std::span<Answer> answers) {
  const Earlier earlier = recall(attempt);
  if (!earlier || !unpack(earlier->reply, answers)) std::ranges::fill(answers, Answer::unsettled);
  change_claims([&](ClaimTable& table) { table.release(attempt.lease, attempt.now, hashes, answers); });
  remember(attempt, earlier, pack(answers));
}

void Partition::fill(const Attempt& attempt, const std::optional<filter::Piece>& piece,
                     const filter::Patch& patch, std::optional<Duration> rotates_in,
                     std::span<const ClaimedKey> claims, std::optional<filter::EarlierSettings> settings) {
  const Earlier earlier = recall(attempt);
  remember(attempt, earlier, {});
  if (earlier) return;
  const filter::LayerGeometry first_layer = next_first_layer();
  if (piece) state->load(*piece);
  state->apply(patch);
  inherit_transition(first_layer, settings);
  change_claims([&](ClaimTable& table) { table.insert(claims, attempt.now); });
  if (rotates_in) set_rotation_due(attempt.now + *rotates_in);
}

std::optional<filter::HashRange> Partition::merged_range(const Attempt& attempt) const {
  const Earlier earlier = recall(attempt);
  if (!earlier || earlier->reply.size() != sizeof(filter::HashRange)) return std::nullopt;
  std::array<filter::KeyHash, 2> ends{};
  std::memcpy(ends.data(), earlier->reply.data(), sizeof ends);
  return filter::HashRange{ends[0], ends[1]};
}

bool Partition::unite(const Attempt& attempt, const filter::Piece& piece,
                      std::optional<filter::HashRange> range) {
  const Earlier earlier = recall(attempt);
  if ((range || !earlier) && !state->unite(piece, overfill_in(attempt))) return false;
  if (range) {
    const std::optional<filter::HashRange> had = merged_range(attempt);
    if (had && had->last < range->first && had->last + 1 == range->first) range->first = had->first;
    if (had && range->last < had->first && range->last + 1 == had->first) range->last = had->last;
    const std::array ends{range->first, range->last};
    remember(attempt, earlier, {reinterpret_cast<const char*>(ends.data()), sizeof ends});
    return true;
  }
  // Where keys never leave, a repeat does no harm, and a reply may cost more than a small partition does.
  if (earlier || attempt.version < forgetting_unions || goal.kind().can(filter::Capability::remove))
    remember(attempt, earlier, {});
  return true;
}

void Partition::load(ShardTime now, const filter::Piece& piece) {
  const filter::LayerGeometry first_layer = next_first_layer();
  state->load(piece);
  inherit_transition(first_layer, piece.earlier);
  // The piece may have brought a rotation with it, and may know when its newest generation ends.
  const bool knows = piece.rotates_in > 0ms && piece.layers.back().generation == state->generation();
  set_rotation_due(knows ? now + piece.rotates_in : next_rotation(now));
}

void Partition::rotate(ShardTime now, const std::optional<filter::LayerGeometry>& smaller) {
  std::optional<filter::Transition> under_way = transition();
  state->rotate(under_way ? std::optional{smaller.value_or(under_way->first_layer)} : std::nullopt);
  const bool empty = holds_no_key(*state);
  if (under_way) {
    const std::vector<filter::LayerState> layers = state->layers();
    if (smaller) under_way->earlier.generation = state->generation();
    if (empty) under_way->earlier.window_seconds = 0;
    const bool over = empty ? filter::all_begin_with(layers, under_way->first_layer)
                            : under_way->earlier.generations_in(layers) == 0;
    set_transition(over ? std::nullopt : under_way);
    if (empty && !over && !smaller) return set_rotation_due(now);
  }
  // An empty one has nothing to forget, so an idle filter soon costs no more entries.
  set_rotation_due(empty ? std::nullopt : next_rotation(now));
}

// An empty one rotates at once, until it has the new size. A key that comes meanwhile loses nothing by that:
// its window rests on the five periods after its first rotation.
void Partition::change_goal(ShardTime now, const filter::Goal& changed_goal,
                            const filter::LayerGeometry& first_layer) {
  const filter::Goal before = std::exchange(goal, changed_goal);
  if (before == goal) return;
  const std::vector<filter::LayerState> layers = state->layers();
  filter::EarlierSettings left{state->generation(), before.error_rate};
  if (!rotation_due()) {
    if (filter::all_begin_with(layers, first_layer)) return set_transition({});
    set_rotation_due(now);
  } else if (goal.window_seconds < before.window_seconds) {
    left.window_seconds = before.window_seconds;
    left.window_generation = left.generation;
  }
  filter::Transition next{first_layer, earlier_settings().value_or(filter::EarlierSettings{})};
  next.earlier.include(left, layers);
  set_transition(next);
}

}  // namespace bloomery::node
