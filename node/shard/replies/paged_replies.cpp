#include "node/shard/replies/paged_replies.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::node {
namespace {

using ReplyPages = std::vector<PagedReplies::Page>;

// Its place in the checkpointer's table of pages, and what its vector and the allocator round up.
constexpr std::uint64_t page_overhead_bytes = 64;

// Routers' replies last for seconds, and smaller pages let them go sooner.
constexpr std::size_t router_pages_per_page = 4;

std::size_t list_of(filter::PageId id) { return id.layer - PagedReplies::routers_layer; }
bool is_for_clients(filter::PageId id) { return id.layer == PagedReplies::clients_layer; }

ColdReply cold_reply(const Attempt& attempt, const PagedReplies::Page& page) {
  return {attempt.partition, page.id, page.slot, page.checksum, attempt.key};
}

}  // namespace

std::uint64_t PagedReplies::Page::footprint() const {
  return sizeof *this + page_overhead_bytes + entries.footprint() + (body ? body->footprint() : 0);
}

template <class Visit>
void PagedReplies::for_each_candidate(const Attempt& attempt, Visit visit) const {
  const ReplyPages& list = pages(attempt.key.kept);
  for (auto page = list.rbegin(); page != list.rend(); ++page) {
    if (attempt.key.kept && page->closed && attempt.cohorts.empty()) return;
    if (page->bounds.until <= attempt.now) continue;
    const bool may_hold = attempt.key.kept ? !page->closed || page->entries.meet(attempt.cohorts)
                                           : page->bounds.spans(attempt.key);
    if (may_hold && visit(*page)) return;
  }
}

std::vector<ColdReply> PagedReplies::cold_candidates(const Attempt& attempt) const {
  std::vector<ColdReply> cold;
  for_each_candidate(attempt, [&](const Page& page) {
    if (!page.body) cold.push_back(cold_reply(attempt, page));
    return false;
  });
  return cold;
}

std::optional<ReplyMemory::Remembered> PagedReplies::find(const Attempt& attempt) const {
  std::optional<ReplyMemory::Remembered> found;
  for_each_candidate(attempt, [&](const Page& page) {
    if (page.body) {
      found = page.body->find(attempt.key);
    } else if (const auto read = attempt.fetched->find(cold_reply(attempt, page));
               read != attempt.fetched->end()) {
      found = read->second.found;
    } else {
      // Another thread's entries in the index can bring up a page that was no candidate a moment ago. It does
      // not hold the reply, or the index would have named it then.
      INVARIANT(attempt.key.kept);
    }
    return found.has_value();
  });
  if (found && found->until <= attempt.now) return std::nullopt;
  return found;
}

template <class Change>
void PagedReplies::change(Page& page, Change change) {
  footprint_ -= page.footprint();
  change();
  footprint_ += page.footprint();
}

PagedReplies::Page* PagedReplies::open_page(bool kept, std::uint64_t session) {
  ReplyPages& list = pages_[kept ? 1 : 0];
  const auto newest = std::find_if(list.rbegin(), list.rend(),
                                   [&](const Page& page) { return kept || page.bounds.session == session; });
  return newest == list.rend() || newest->closed ? nullptr : &*newest;
}

PagedReplies::Page& PagedReplies::add_page(filter::PageId id, ReplyPage body) {
  Page& page = pages_[list_of(id)].emplace_back();
  page.id = id;
  page.bytes = static_cast<std::uint32_t>(body.bytes().size());
  page.bounds = body.bounds();
  page.body = std::make_unique<ReplyPage>(std::move(body));
  footprint_ += page.footprint();
  return page;
}

void PagedReplies::remember(const Attempt& attempt, ShardTime until, std::string_view reply) {
  const bool kept = attempt.key.kept;
  Page* page = open_page(kept, attempt.key.group);
  // A page goes only as a whole, so a trickle of writes must not keep its first replies for long.
  if (page != nullptr && page->body->first_until() <= attempt.now) {
    close(*std::exchange(page, nullptr), *attempt.index, ReplyIndex::Age::recent);
  }
  if (page == nullptr) {
    const std::uint32_t number = pages(kept).empty() ? 0 : pages(kept).back().id.page + 1;
    page = &add_page({kept ? clients_layer : routers_layer, number}, ReplyPage{kept});
  }
  change(*page, [&] { page->body->append(attempt.key, until, reply); });
  page->stored = false;
  page->bytes = static_cast<std::uint32_t>(page->body->bytes().size());
  page->bounds = page->body->bounds();
  // Short of the full size, which the next reply would make the buffer outgrow.
  const std::size_t full = attempt.index->page_bytes() / (kept ? 1 : router_pages_per_page) / 8 * 7;
  if (page->bytes >= full) close(*page, *attempt.index, ReplyIndex::Age::recent);
}

void PagedReplies::close(Page& page, ReplyIndex& index, ReplyIndex::Age age) {
  change(page, [&] {
    page.closed = true;
    page.body->shrink();
    if (is_for_clients(page.id)) page.entries = index.enter(page.body->groups(), age);
  });
}

void PagedReplies::release(Page& page, const ReplyIndex& index) {
  if (page.closed && page.stored && page.bytes >= index.least_cold_bytes()) {
    change(page, [&page] { page.body.reset(); });
  }
}

std::uint64_t PagedReplies::sweep(ShardTime now) {
  std::uint64_t stored_bytes = 0;
  for (ReplyPages& list : pages_) {
    const auto expired = [now](const Page& page) { return page.bounds.until <= now; };
    for (const Page& page : list) {
      if (!expired(page)) continue;
      footprint_ -= page.footprint();
      stored_bytes += page.stored ? page.bytes : 0;
    }
    std::erase_if(list, expired);
    if (list.size() <= list.capacity() / 4) list.shrink_to_fit();
  }
  return stored_bytes;
}

void PagedReplies::close_large_pages(ReplyIndex& index) {
  for (Page& page : std::views::join(pages_)) {
    if (!page.closed && page.bytes >= index.least_cold_bytes()) close(page, index, ReplyIndex::Age::recent);
  }
}

std::vector<filter::PageId> PagedReplies::unstored_pages() const {
  std::vector<filter::PageId> ids;
  for (const Page& page : std::views::join(pages_)) {
    if (!page.stored) ids.push_back(page.id);
  }
  return ids;
}

void PagedReplies::on_stored(filter::PageId id, bool slot, std::uint64_t checksum) {
  Page& page = *std::ranges::lower_bound(pages_[list_of(id)], id, {}, &Page::id);
  page.stored = true;
  page.slot = slot;
  page.checksum = checksum;
}

void PagedReplies::release_stored_pages(const ReplyIndex& index) {
  for (Page& page : std::views::join(pages_)) release(page, index);
}

void PagedReplies::restore(filter::PageId id, bool slot, std::uint64_t checksum, ReplyPage body,
                           ReplyIndex& index) {
  if (Page* before = open_page(is_for_clients(id), body.bounds().session)) {
    close(*before, index, ReplyIndex::Age::any);
  }
  Page& page = add_page(id, std::move(body));
  on_stored(id, slot, checksum);
  if (page.bytes < index.least_cold_bytes()) return;
  close(page, index, ReplyIndex::Age::any);
  release(page, index);
}

const PagedReplies::Page* PagedReplies::page(filter::PageId id) const {
  const ReplyPages& list = pages_[list_of(id)];
  const auto found = std::ranges::lower_bound(list, id, {}, &Page::id);
  return found != list.end() && found->id == id ? &*found : nullptr;
}

std::uint64_t PagedReplies::releasable_bytes(const ReplyIndex& index) const {
  std::uint64_t bytes = 0;
  for (const Page& page : std::views::join(pages_)) {
    if (page.body && page.bytes >= index.least_cold_bytes()) bytes += page.body->footprint();
  }
  return bytes;
}

std::uint64_t PagedReplies::unstored_bytes() const {
  std::uint64_t bytes = 0;
  for (const Page& page : std::views::join(pages_)) bytes += page.stored ? 0 : page.bytes;
  return bytes;
}

}  // namespace bloomery::node
