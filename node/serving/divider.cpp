#include "node/serving/divider.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace bloomery::node {
namespace {

constexpr Duration fill_timeout = 5s;
constexpr Duration longest_cold = 5s;

// If writes come as fast as patches go, the parent is sealed even so.
constexpr std::size_t most_turns_without_piece = 16;

Error gave_up(std::string_view why) { return make_error(ErrorCode::overloaded, "{}", why); }

}  // namespace

void Divider::divide(const request::Divide& order, Proposer::Then then) {
  SharedJob& job = jobs_[{order.filter.id, order.lower_half}];
  if (job) return job->callers.push_back(std::move(then));
  job = std::make_shared<Job>(Job{.order = order,
                                  .callers = {std::move(then)},
                                  .awaited = 1,
                                  .resident_at = shard_.context.time.awake(),
                                  .charge = MemoryBudget::Charge{shard_.context.memory}});
  // A fence's refusal goes back as it is, so that the home shard asks again.
  proposer_.propose(order, [job](Response response) {
    --job->awaited;
    if (auto* error = std::get_if<Error>(&response)) job->failure = std::move(*error);
  });
}

void Divider::advance() {
  std::erase_if(jobs_, [this](const auto& entry) {
    const Outcome outcome = step(entry.second);
    if (!outcome) return false;
    for (const Proposer::Then& caller : entry.second->callers) caller(*outcome);
    return true;
  });
}

void Divider::abandon() {
  for (const auto& [half, job] : std::exchange(jobs_, {})) {
    for (const Proposer::Then& caller : job->callers) caller(response::NotLeader{shard_.record()});
    job->written.reset();
    job->claims.reset();
    job->charge = {};
  }
}

Proposer::Then Divider::await(const SharedJob& job) {
  ++job->awaited;
  return [job](const Response& response) {
    --job->awaited;
    if (std::holds_alternative<response::Success>(response)) return;
    const auto* error = std::get_if<Error>(&response);
    job->failure = gave_up(error != nullptr ? error->message : "a partition is gone");
  };
}

Outcome Divider::step(const SharedJob& job) {
  job->charge.set((job->written ? job->written->capacity() * sizeof(filter::KeyHash) : 0) +
                  (job->claims ? job->claims->capacity() * sizeof(ClaimedKey) : 0));
  if (job->awaited > 0) return std::nullopt;
  if (job->failure) return *job->failure;
  if (job->all_sent) return response::Success{};

  const PartitionId id = job->order.parent();
  PartitionTable& partitions = shard_.state().partitions();
  if (!partitions.touch(id.filter)) {
    if (shard_.context.time.since(job->resident_at) > longest_cold)
      return gave_up("the filter does not come into memory");
    shard_.machine.cache().fetcher.want({id.filter});
    return std::nullopt;
  }
  job->resident_at = shard_.context.time.awake();
  // The halves would not know of it.
  if (shard_.machine.cache().shard.damaged.contains(id.filter)) return gave_up("the partition is damaged");
  const Partition* parent = partitions.find(id);
  if (parent == nullptr || parent->handover().lower_half != job->order.lower_half)
    return gave_up("the split has ended");
  if (!filter::can_split(parent->goal, parent->state->layers())) return gave_up("the partition cannot split");

  if (!job->written) job->written = partitions.record_writes(id);
  if (!job->sealed && time_to_seal(*job, *parent)) {
    job->sealed = true;
    proposer_.propose(command::Seal{id, job->order.lower_half}, await(job));
  } else {
    send_turn(job, *parent);
  }
  return std::nullopt;
}

std::uint64_t Divider::turn_bytes() const {
  const Tuning& tuning = shard_.context.tuning;
  return std::min<std::uint64_t>(2 * tuning.slice_bytes, tuning.backlog_bytes / 8);
}

bool Divider::time_to_seal(const Job& job, const Partition& parent) const {
  const std::uint64_t unsent_bytes = job.written->size() * sizeof(filter::KeyHash);
  if (unsent_bytes > parent.state->bytes() + 4 * turn_bytes()) return true;
  return !job.next &&
         (unsent_bytes <= turn_bytes() / 4 || job.turns_without_piece >= most_turns_without_piece);
}

// Each with the time that it has left, since the halves' shards keep other times.
std::vector<ClaimedKey> Divider::next_claims(Job& job, const Partition& parent) const {
  std::vector<ClaimedKey> turn;
  if (!job.sealed) return turn;
  if (!job.claims)
    job.claims = parent.claims() != nullptr ? parent.claims()->all() : std::vector<ClaimedKey>{};
  const ShardTime now = leader_.time();
  const std::size_t most = 1 + turn_bytes() / sizeof(ClaimedKey);
  for (; !job.claims->empty() && turn.size() < most; job.claims->pop_back()) {
    const auto& [hash, lease, until] = job.claims->back();
    if (until > now) turn.push_back({hash, lease, until - now});
  }
  return turn;
}

void Divider::send_turn(const SharedJob& job, const Partition& parent) {
  const filter::PartitionState& state = *parent.state;
  std::optional<filter::Piece> piece;
  if (job->next) {
    const std::uint64_t pages =
        std::clamp<std::uint64_t>(turn_bytes() / filter::page_bytes, 1, filter::max_piece_pages);
    filter::Cut cut = state.cut(*job->next, static_cast<std::uint32_t>(pages));
    piece = std::move(cut.piece);
    job->next = cut.next;
  } else {
    ++job->turns_without_piece;
  }
  std::vector<filter::KeyHash>& written = *job->written;
  const std::size_t keys = std::min<std::size_t>(written.size(), 1 + turn_bytes() / sizeof(filter::KeyHash));
  const std::vector<ClaimedKey> claims = next_claims(*job, parent);
  job->all_sent = job->sealed && !job->next && keys == written.size() && job->claims && job->claims->empty();

  const request::Divide& order = job->order;
  const filter::Span whole = state.layers().front().geometry.span();
  for (const unsigned upper : {0U, 1U}) {
    const filter::Span span = whole.half(upper);
    request::Fill fill{.filter = order.filter,
                       .partition = order.lower_half + upper,
                       .patch = state.patch_for(std::span{written}.last(keys), span),
                       .last_add_at = parent.last_add.at};
    std::ranges::copy_if(claims, std::back_inserter(fill.claims),
                         [span](const ClaimedKey& claim) { return span.has(claim.hash); });
    if (piece) {
      fill.piece = parent.goal.kind().pages().reframe(*piece, span);
      fill.piece->layers = fill.patch.layers;
    }
    if (const auto due = parent.rotation_due(); due && job->all_sent)
      fill.rotates_in = std::max(*due - leader_.time(), Duration{});
    if (job->all_sent) fill.earlier = parent.earlier_settings();
    if (!job->all_sent && fill.weight() == 0) continue;
    client_.call(upper == 0 ? order.lower_shard : order.upper_shard, std::move(fill), std::nullopt,
                 shard_.context.time.now() + fill_timeout, await(job));
  }
  written.resize(written.size() - keys);
}

}  // namespace bloomery::node
