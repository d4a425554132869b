#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "common/filter/core/answer.hpp"
#include "common/filter/core/layers.hpp"
#include "common/protocol/ids.hpp"
#include "common/protocol/lease.hpp"
#include "common/wire/version.hpp"
#include "node/shard/replies/reply_index.hpp"
#include "node/shard/replies/reply_page.hpp"

namespace bloomery::node {

// What one stored page of replies has for a key, which may be nothing. The page never changes, so the answer
// stays true.
struct ColdReply {
  PartitionId partition;
  filter::PageId page;
  bool slot = false;
  std::uint64_t checksum = 0;
  ReplyKey key;

  auto operator<=>(const ColdReply&) const = default;
};

// What the checkpoint was asked lately, and gave.
struct FetchedReply {
  std::optional<ReplyMemory::Remembered> found;
  Instant used_at;
};
using FetchedReplies = std::map<ColdReply, FetchedReply>;

// A write, as one of its partitions meets it.
struct Attempt {
  PartitionId partition;
  Ticket ticket;
  ReplyKey key;
  ShardTime now{};
  ProtocolVersion version = 0;  // of its entry
  ReplyIndex::Cohorts cohorts;  // in which the index may have it
  ReplyIndex* index = nullptr;
  const FetchedReplies* fetched = nullptr;
  std::span<const filter::Answer> inherited;   // from a partition that has split, if any
  LeaseId lease = 0;                           // of a release
  std::span<const filter::Answer> may_be_new;  // as in KeyBatch
};

// The replies to a partition's recent writes (R14). They are appended to an open page: one for clients' ids,
// and one for each router's. A page that is closed never changes, so a checkpoint writes it once, and it can
// then leave memory. Where pages end, and which are in memory, is each replica's own affair: what is found
// depends only on the time that it is asked at.
class PagedReplies {
 public:
  // In a checkpoint they are the pages of these two layers.
  static constexpr std::uint32_t routers_layer = std::numeric_limits<std::uint32_t>::max() - 2;
  static constexpr std::uint32_t clients_layer = routers_layer + 1;
  [[nodiscard]] static bool owns(filter::PageId id) {
    return id.layer == routers_layer || id.layer == clients_layer;
  }

  struct Page {
    filter::PageId id;
    bool closed = false;
    bool stored = false;  // as it is now, in `slot` and with `checksum`
    bool slot = false;
    std::uint32_t bytes = 0;
    std::uint64_t checksum = 0;
    ReplyPage::Bounds bounds;
    ReplyIndex::Entries entries;      // once it is closed, if it is for clients
    std::unique_ptr<ReplyPage> body;  // null while it is cold

    [[nodiscard]] std::uint64_t footprint() const;
  };

  // The cold replies that must be among the fetched ones before find() is asked.
  [[nodiscard]] std::vector<ColdReply> cold_candidates(const Attempt& attempt) const;

  [[nodiscard]] std::optional<ReplyMemory::Remembered> find(const Attempt& attempt) const;

  // `until` must not be before that of an earlier reply to the same write.
  void remember(const Attempt& attempt, ShardTime until, std::string_view reply);

  // Gives the bytes that the checkpoint no longer needs to hold.
  std::uint64_t sweep(ShardTime now);

  // These four follow a round from its start until it is synced.
  void close_large_pages(ReplyIndex& index);
  [[nodiscard]] std::vector<filter::PageId> unstored_pages() const;
  void on_stored(filter::PageId id, bool slot, std::uint64_t checksum);
  void release_stored_pages(const ReplyIndex& index);

  // Takes the pages of a checkpoint in their order.
  void restore(filter::PageId id, bool slot, std::uint64_t checksum, ReplyPage body, ReplyIndex& index);

  // Null if there is none.
  [[nodiscard]] const Page* page(filter::PageId id) const;
  [[nodiscard]] const std::vector<Page>& pages(bool kept) const { return pages_[kept ? 1 : 0]; }

  // The memory that a round would free.
  [[nodiscard]] std::uint64_t releasable_bytes(const ReplyIndex& index) const;
  [[nodiscard]] std::uint64_t unstored_bytes() const;
  [[nodiscard]] std::uint64_t footprint() const { return footprint_; }

 private:
  // Newest first, until `visit` gives true.
  template <class Visit>
  void for_each_candidate(const Attempt& attempt, Visit visit) const;

  template <class Change>
  void change(Page& page, Change change);

  [[nodiscard]] Page* open_page(bool kept, std::uint64_t session);
  Page& add_page(filter::PageId id, ReplyPage body);
  void close(Page& page, ReplyIndex& index, ReplyIndex::Age age);
  void release(Page& page, const ReplyIndex& index);

  std::array<std::vector<Page>, 2> pages_;  // routers', then clients'; each by ascending id
  std::uint64_t footprint_ = 0;
};

}  // namespace bloomery::node
