#include "node/shard/replies/shard_replies.hpp"

#include <utility>

namespace bloomery::node {

ShardReplies::ShardReplies(MemoryBudget& budget, std::uint32_t shards)
    : budget_(&budget),
      shards_(shards),
      index_(budget.reply_index()),
      share_of_index_(budget),
      releasable_(budget.count_in(MemoryBudget::Tally::releasable)) {}

Attempt ShardReplies::attempt(const Ticket& ticket, std::span<const filter::KeyHash> hashes, ShardTime now,
                              ProtocolVersion version) const {
  const ReplyKey key = ReplyKey::of(ticket, hashes);
  return {.ticket = ticket,
          .key = key,
          .now = now,
          .version = version,
          .cohorts = key.kept ? index_->find(key.group) : ReplyIndex::Cohorts{},
          .index = index_.get(),
          .fetched = &fetched_};
}

void ShardReplies::lacks(const PagedReplies& replies, const Attempt& attempt, CacheKeys& missing) {
  for (const ColdReply& cold : replies.cold_candidates(attempt)) {
    if (const auto known = fetched_.find(cold); known != fetched_.end()) {
      known->second.used_at = now_;
    } else {
      missing.emplace_back(cold);
    }
  }
}

bool ShardReplies::knows(const PagedReplies& replies, const ColdReply& cold) const {
  const PagedReplies::Page* page = replies.page(cold.page);
  return page == nullptr || page->body || page->slot != cold.slot || page->checksum != cold.checksum ||
         fetched_.contains(cold);
}

void ShardReplies::admit(const ColdReply& cold, std::optional<ReplyMemory::Remembered> found) {
  fetched_[cold] = {std::move(found), now_};
}

void ShardReplies::on_tick(Instant now) {
  now_ = now;
  std::erase_if(fetched_, [now](const auto& reply) { return now - reply.second.used_at > absence_memory; });
  // The budget is one of its owners, and the node's shards are the others.
  share_of_index_.set(index_->trim() / static_cast<std::uint64_t>(index_.use_count() - 1));
}

// A round also rewrites the bits that changed, so replies may first take half of what filters leave free.
bool ShardReplies::need_round() const {
  const std::uint64_t mine = releasable_.bytes();
  if (mine == 0) return false;
  const std::uint64_t all = budget_->total(MemoryBudget::Tally::releasable);
  return mine * shards_ >= all && all >= budget_->limit() / 32 &&
         all + budget_->total(MemoryBudget::Tally::demanded) >= budget_->free_for_filters();
}

}  // namespace bloomery::node
