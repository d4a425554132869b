#include "node/storage/checkpoint/checkpointer.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "common/base/invariant.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

using checkpoint::PageRef;

constexpr std::uint64_t header_bytes = 160;
constexpr std::uint64_t page_ref_bytes = 20;  // encoded, about

// However short its record, a page counts for this part of its size, which bounds the time that a slice
// takes.
constexpr std::size_t least_page_share = 8;

std::optional<RequestId> first_id(const ReplyMemory& memory) {
  if (memory.replies().empty()) return std::nullopt;
  return memory.replies().begin()->first;
}

// About a page of the replies from `next` on, encoded as a map. Leaves `next` at the first that did not fit.
std::string encode_replies(const ReplyMemory& memory, std::optional<RequestId>& next) {
  std::string bytes;
  auto reply = memory.replies().lower_bound(next.value_or(RequestId{}));
  for (; reply != memory.replies().end() && bytes.size() < filter::page_bytes; ++reply) {
    codec::append_item(bytes, *reply);
  }
  next = reply == memory.replies().end() ? std::nullopt : std::optional{reply->first};
  return bytes;
}

void write_catalog_entries(Catalog& catalog, job::WritePages& writes) {
  for (const std::string& name : catalog.take_changes()) {
    const std::string key = checkpoint::catalog_entry_key(name);
    if (const CatalogTable::Row* row = catalog.resident().find(name)) {
      writes.records.push_back({key, seal(key, row->entry())});
    } else {
      writes.erased.push_back(checkpoint::only(key));
    }
  }
}

// Gives the number of records that now take the place of the `stored` ones.
std::uint32_t write_catalog_replies(const ReplyMemory& replies, std::uint32_t stored,
                                    job::WritePages& writes) {
  std::uint32_t count = 0;
  for (auto next = first_id(replies); next; ++count) {
    Record& record =
        writes.records.emplace_back(Record{checkpoint::replies_key(count), encode_replies(replies, next)});
    seal_bytes(record.key, record.value);
  }
  for (; stored > count; --stored)
    writes.erased.push_back(checkpoint::only(checkpoint::replies_key(stored - 1)));
  return count;
}

const PageRef* find_page(const std::vector<PageRef>& pages, filter::PageId id) {
  const auto found = std::ranges::lower_bound(pages, id, {}, &PageRef::id);
  return found != pages.end() && found->id == id ? &*found : nullptr;
}

// Whether a stored page that is not written again still belongs to the partition.
bool is_live(const Partition& partition, filter::PageId id) {
  if (PagedReplies::owns(id)) return partition.paged_replies().page(id) != nullptr;
  return id.layer != checkpoint::replies_layer && id.layer != checkpoint::claims_layer &&
         partition.state->has_page(id);
}

// Leaves `ids` in order.
void add_live_bits(const Partition& partition, const std::set<filter::PageId>& wanted,
                   std::vector<filter::PageId>& ids) {
  for (const filter::PageId id : wanted) {
    if (!PagedReplies::owns(id) && is_live(partition, id)) ids.push_back(id);
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

// By range, since a crash may have left pages that no header names.
void erase_other_pages(PartitionId id, const std::vector<PageRef>& kept, job::WritePages& slice) {
  KeyRange rest = checkpoint::partition_keys(id);
  for (const PageRef& page : kept) {
    KeyRange own = checkpoint::only(checkpoint::page_key(id, page));
    slice.erased.push_back({std::exchange(rest.first, std::move(own.end)), std::move(own.first)});
  }
  slice.erased.push_back(std::move(rest));
}

}  // namespace

std::uint64_t Checkpointer::pending_bytes(const ShardState& state) {
  // A reply takes at most about half as much on disk as in memory, unless it is a long one.
  std::uint64_t bytes = state.catalog_replies().bytes() / 2;
  for (const PartitionId id : state.partitions().changes().changed) {
    const Partition* partition = state.partitions().find(id);
    if (partition == nullptr) continue;
    bytes += header_bytes + partition->state->bytes() / filter::page_bytes * page_ref_bytes +
             partition->state->changed_bytes() + partition->replies().bytes() / 2 +
             partition->paged_replies().unstored_bytes();
    if (const ClaimTable* claims = partition->claims()) bytes += claims->size() * sizeof(ClaimedKey);
  }
  return bytes;
}

Checkpointer::StoredPartition Checkpointer::StoredPartition::unpack(const CheckpointInfo& info) {
  if (!info) return {};
  const std::uint32_t bytes = codec::from_raw<std::uint32_t>({info.get(), sizeof bytes}).value();
  return codec::decode<StoredPartition>({info.get() + sizeof bytes, bytes}).value();
}

CheckpointInfo Checkpointer::StoredPartition::pack() const {
  const std::string bytes = codec::with_length(codec::encode(*this));
  CheckpointInfo info{new char[bytes.size()]};
  bytes.copy(info.get(), bytes.size());
  return info;
}

CheckpointInfo Checkpointer::info_of(const checkpoint::Header& header) {
  return StoredPartition{header.pages, header.version}.pack();
}

void Checkpointer::expect_stored(const ShardState& state, FilterId filter) const {
  INVARIANT(!running());
  for (const auto& [id, partition] : state.partitions().of(filter)) {
    INVARIANT(StoredPartition::unpack(partition.stored).version.position == partition.position);
  }
}

void Checkpointer::start(ShardState& state) {
  INVARIANT(!running());
  Round round{.left = state.partitions().take_changes()};
  std::ranges::sort(round.left.changed, std::greater{});
  write_catalog_entries(state.catalog(), round.ending);
  summary_ = {
      .round = summary_.round + 1,
      .applied = state.applied(),
      .time = state.time(),
      .whole_at = summary_.whole_at,
      .fences = state.fences().stamps,
      .catalog_entries = state.catalog().size(),
      .reply_records = write_catalog_replies(state.catalog_replies(), summary_.reply_records, round.ending),
      .history = state.history(),
      .records = state.records().all()};
  round_ = std::move(round);
}

job::WritePages Checkpointer::next_slice(ShardState& state, std::size_t max_bytes) {
  INVARIANT(round_.has_value());
  job::WritePages slice;
  for (const std::string& key : std::exchange(dead_pages_, {})) slice.erased.push_back(checkpoint::only(key));
  std::size_t bytes = 0;
  const bool was_holding = holds_state();
  while (slice.records.empty() || bytes < max_bytes) {
    if (capture_) {
      const std::size_t bits_read =
          continue_capture(*state.partitions().find(capture_->id), *capture_, slice);
      bytes += std::max(slice.records.back().value.size(), bits_read / least_page_share);
      // The entries that waited for this partition must not wait for the next one too.
      if (was_holding && !holds_state()) break;
    } else if (!round_->left.changed.empty()) {
      begin_capture(state, *round_);
    } else {
      end_round(state, *round_, slice);
      round_.reset();
      break;
    }
  }
  return slice;
}

void Checkpointer::begin_capture(ShardState& state, Round& round) {
  const PartitionId id = round.left.changed.back();
  round.left.changed.pop_back();
  const bool made_again = round.left.removed.erase(id) > 0;
  const auto rewrites = rewritten_.extract(id);
  if (state.partitions().changes().removed.contains(id)) {
    summary_.whole_at = std::max(summary_.whole_at, state.applied().index);
    return;
  }
  Partition& partition = *state.partitions().find(id);
  StoredPartition stored = StoredPartition::unpack(partition.stored);
  const auto has_expired = [&](const PageRef& page) {
    return PagedReplies::owns(page.id) && !is_live(partition, page.id);
  };
  if (!made_again && !rewrites && stored.version.position == partition.position &&
      std::ranges::none_of(stored.pages, has_expired))
    return;
  std::vector<filter::PageId> changed = partition.state->take_changed_pages();
  if (rewrites && !made_again) add_live_bits(partition, rewrites.mapped(), changed);
  if (const ClaimTable* claims = partition.claims()) {
    for (const std::uint32_t number : claims->pages()) changed.push_back({checkpoint::claims_layer, number});
  }
  std::ranges::copy(partition.paged_replies().unstored_pages(), std::back_inserter(changed));
  capture_ = Capture{.id = id,
                     .made_again = made_again,
                     .stored = std::move(stored),
                     .changed = std::move(changed),
                     .next_reply = first_id(partition.replies())};
}

std::size_t Checkpointer::continue_capture(Partition& partition, Capture& capture, job::WritePages& slice) {
  if (capture.written.size() < capture.changed.size()) {
    const filter::PageId id = capture.changed[capture.written.size()];
    if (PagedReplies::owns(id)) {
      write_page(capture, id, partition.paged_replies().page(id)->body->bytes(), slice);
      const PageRef& written = capture.written.back();
      partition.change_replies(
          [&](PagedReplies& replies) { replies.on_stored(id, written.slot, written.checksum); });
      return 0;
    }
    if (id.layer == checkpoint::claims_layer) {
      write_page(capture, id, codec::encode(partition.claims()->page(id.page)), slice);
      return 0;
    }
    filter::StoredPage page = partition.state->stored_page(id);
    write_page(capture, id, std::move(page.bytes), slice);
    return page.bytes_read;
  }
  if (capture.next_reply) {
    const auto number = static_cast<std::uint32_t>(capture.written.size() - capture.changed.size());
    write_page(capture, {checkpoint::replies_layer, number},
               encode_replies(partition.replies(), capture.next_reply), slice);
  } else {
    write_header(partition, capture, slice);
    capture_.reset();
  }
  return 0;
}

void Checkpointer::write_page(Capture& capture, filter::PageId id, std::string bytes,
                              job::WritePages& slice) {
  const PageRef* live = find_page(capture.stored.pages, id);
  PageRef page{.id = id, .slot = live != nullptr && !live->slot};
  std::string key = checkpoint::page_key(capture.id, page);
  page.checksum = checksum(key, bytes);
  capture.written.push_back(page);
  slice.records.push_back({std::move(key), std::move(bytes)});
}

void Checkpointer::write_header(Partition& partition, Capture& capture, job::WritePages& slice) {
  auto& [pages, version] = capture.stored;
  if (capture.made_again) {
    erase_other_pages(capture.id, capture.written, slice);
    pages.clear();
  }
  std::vector<PageRef> kept;
  for (const PageRef& page : pages) {
    if (find_page(capture.written, page.id) != nullptr || !is_live(partition, page.id)) {
      slice.erased.push_back(checkpoint::only(checkpoint::page_key(capture.id, page)));
    } else {
      kept.push_back(page);
    }
  }
  pages.clear();
  std::ranges::merge(kept, capture.written, std::back_inserter(pages), {}, &PageRef::id, &PageRef::id);

  stored_.move(capture.id, version.position, partition.position);
  // The round is the same only if a crash cut it short.
  version = {.round = summary_.round,
             .position = partition.position,
             .before_round = version.round == summary_.round ? version.before_round : version.position};
  partition.stored = capture.stored.pack();

  const std::string key = checkpoint::header_key(capture.id);
  slice.records.push_back(
      {key, seal(key, checkpoint::Header{capture.id, version, partition.generation, partition.goal,
                                         partition.state->layers(), pages, partition.rotation_due(),
                                         partition.state->digest(), partition.handover(), partition.rebuild(),
                                         partition.last_add, PartitionTotals::for_header(partition),
                                         partition.transition()})});
}

void Checkpointer::end_round(ShardState& state, Round& round, job::WritePages& slice) {
  for (const PartitionId id : round.left.removed) {
    // Even one with no header may have left pages.
    slice.erased.push_back(checkpoint::partition_keys(id));
    const CheckpointInfo info = std::move(state.partitions().checkpoint_info(id));
    stored_.move(id, StoredPartition::unpack(info).version.position, 0);
  }
  std::ranges::move(round.ending.erased, std::back_inserter(slice.erased));
  std::ranges::move(round.ending.records, std::back_inserter(slice.records));

  summary_.partitions = stored_.count;
  summary_.partitions_digest = stored_.digest;
  const std::string key = checkpoint::summary_key();
  slice.records.push_back({key, seal(key, summary_)});
  slice.flush = true;
}

}  // namespace bloomery::node
