#include "node/storage/salvage/checkpoint_editor.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "common/filter/core/filter_kind.hpp"
#include "node/storage/checkpoint/checkpoint_store.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

// The nearest key after `last` at which reading works again, trying ever shorter prefixes of it.
std::string next_readable(Snapshot& snapshot, std::string last, const std::string& end) {
  const auto stop = [](std::string_view /*key*/, std::string_view /*value*/) { return false; };
  for (last.push_back('\0'); !last.empty(); last.pop_back()) {
    while (static_cast<unsigned char>(last.back()) < 0xff) {
      last.back() = static_cast<char>(static_cast<unsigned char>(last.back()) + 1);
      if (last >= end) return end;
      if (snapshot.scan(last, end, stop)) return last;
    }
  }
  return end;
}

bool holds_bits(const checkpoint::Header& header, const checkpoint::PageRef& page) {
  return !header.layers.empty() && header.goal.kind().pages().may_store(header.layers, page.id);
}

// A page with a few flipped bits still holds nearly all its keys. One with more ones than a full filter has,
// or with stray counters, would break the error rate.
bool still_of_use(const checkpoint::Header& header, filter::PageId id, std::string_view stored) {
  std::string buffer;
  const auto bits = header.goal.kind().pages().unpack(header.layers, id, stored, buffer);
  if (!bits || !header.goal.kind().only_sets_bits()) return false;
  std::size_t ones = 0;
  for (const char byte : *bits)
    ones += static_cast<std::size_t>(std::popcount(static_cast<unsigned char>(byte)));
  return ones <= bits->size() * 4;
}

// How the pages of `replies_layer` are encoded goes by the version of their header, so a new header cannot
// keep them.
void put_header(ShardId shard, checkpoint::Header& header, Batch& changes) {
  std::erase_if(header.pages, [](const auto& page) { return page.id.layer == checkpoint::replies_layer; });
  const std::string key = checkpoint::header_key(header.id);
  changes.put(make_key(shard) + key, seal(key, header));
}

}  // namespace

void scan_past_damage(Snapshot& snapshot, const KeyRange& range, const Snapshot::Visit& visit,
                      std::string& skip_to,
                      const std::function<void(KeyRange, const std::string& cause)>& lost) {
  std::string next = range.first;
  const auto step = [&](std::string_view key, std::string_view value) {
    next = std::string{key} + '\0';
    return visit(key, value);
  };
  while (next < range.end) {
    const Stored<void> read = snapshot.skip_scan(std::string{next}, range.end, step, skip_to);
    if (read) return;
    const std::string first = std::max(next, skip_to);
    next = next_readable(snapshot, first, range.end);
    lost({first, next}, read.error().message);
  }
}

std::optional<PageDamage> mend_pages(Snapshot& pages, ShardId shard, checkpoint::Header header,
                                     Batch& changes) {
  const Result<void> read =
      scan_parsed(pages, checkpoint::Parser{shard}, checkpoint::partition_keys(header.id),
                  [](const auto& /*parsed*/) { return true; });
  if (read) return std::nullopt;
  PageDamage damage{read.error().message};
  const std::string prefix = make_key(shard);
  KeyRange rest = checkpoint::partition_keys(header.id);
  for (checkpoint::PageRef page : std::exchange(header.pages, {})) {
    const bool holds_claims = page.id.layer == checkpoint::claims_layer;
    if (!holds_claims && !holds_bits(header, page)) {
      // Without its reply, a remove that is repeated counts twice and takes other keys with it.
      damage.lost_bits = damage.lost_bits || header.goal.kind().repeated_add() == filter::RepeatedAdd::counts;
      continue;
    }
    const std::string key = checkpoint::page_key(header.id, page);
    const std::optional<std::string> stored = pages.get(prefix + key).value_or(std::nullopt);
    const std::uint64_t found = checksum(key, stored.value_or(""));
    if (found != page.checksum) {
      if (holds_claims) continue;
      damage.lost_bits = true;
      if (!stored || !still_of_use(header, page.id, *stored)) continue;
      page.checksum = found;
    }
    header.pages.push_back(page);
    changes.erase(prefix + std::exchange(rest.first, key + '\0'), prefix + key);
  }
  changes.erase(prefix + rest.first, prefix + rest.end);
  put_header(shard, header, changes);
  return damage;
}

CheckpointEditor::CheckpointEditor(Database& pages, ShardId shard)
    : pages_(&pages), shard_(shard), prefix_(make_key(shard)) {
  checkpoint::Parser all{shard, checkpoint::Parser::Pages::skipped};
  std::string skip_to;
  const auto visit = [&](std::string_view key, std::string_view value) {
    key.remove_prefix(prefix_.size());
    if (checkpoint::is_checks_key(key)) return true;
    if (key.starts_with(checkpoint::partition_tag)) skip_to = prefix_ + checkpoint::after_partition_of(key);
    if (checkpoint::is_page_key(key)) return true;
    if (const Result<checkpoint::Parsed> parsed = all.parse(key, value); !parsed)
      damage_.push_back(parsed.error().message);
    take(key, value);
    return true;
  };
  scan_past_damage(*pages.snapshot(), {prefix_, make_key(shard + 1)}, visit, skip_to,
                   [&](KeyRange lost, const std::string& cause) {
                     damage_.push_back(all.unreadable(cause).message);
                     changes_.erase(std::move(lost.first), std::move(lost.end));
                   });
  if (const Result<void> whole = all.finish(); !whole && damage_.empty())
    damage_.push_back(whole.error().message);
  if (damage_.empty()) return;
  summary_.reply_records = 0;
  changes_.erase(make_key(shard, checkpoint::replies_tag),
                 make_key(shard, char{checkpoint::replies_tag + 1}));
}

void CheckpointEditor::take(std::string_view key, std::string_view value) {
  if (key.starts_with(checkpoint::replies_tag)) return;
  Result<checkpoint::Parsed> parsed =
      checkpoint::Parser{shard_, checkpoint::Parser::Pages::skipped}.parse(key, value);
  if (!parsed) {
    if (key.starts_with(checkpoint::catalog_entry_tag)) lost_names_.emplace_back(key.substr(1));
    changes_.erase(prefix_ + std::string{key});
  } else if (auto* entry = std::get_if<CatalogEntry>(&*parsed)) {
    catalog_entries_.emplace(key.substr(1), std::move(*entry));
  } else if (auto* header = std::get_if<checkpoint::Header>(&*parsed)) {
    headers_.emplace(PartitionId{header->id}, std::move(*header));
  } else if (auto* summary = std::get_if<checkpoint::Summary>(&*parsed)) {
    summary_ = std::move(*summary);
  }
}

void CheckpointEditor::put(const CatalogEntry& entry) {
  const std::string key = checkpoint::catalog_entry_key(entry.descriptor.name);
  changes_.put(prefix_ + key, seal(key, entry));
  catalog_entries_[entry.descriptor.name] = entry;
}

void CheckpointEditor::erase(const std::string& name) {
  changes_.erase(prefix_ + checkpoint::catalog_entry_key(name));
  catalog_entries_.erase(name);
}

void CheckpointEditor::put(checkpoint::Header header) {
  put_header(shard_, header, changes_);
  const PartitionId id = header.id;
  headers_[id] = std::move(header);
}

void CheckpointEditor::retire(checkpoint::Header header) {
  std::erase_if(header.pages, [&](checkpoint::PageRef page) {
    if (!holds_bits(header, page)) return false;
    for (const bool slot : {false, true})
      changes_.erase(prefix_ + checkpoint::page_key(header.id, {page.id, slot}));
    return true;
  });
  header.layers.clear();
  header.rotation_due.reset();
  header.transition.reset();
  header.digest = filter::AnyState {
  } -> digest();
  header.handover = {.retired = true};
  put(std::move(header));
}

void CheckpointEditor::erase(PartitionId id) {
  const KeyRange keys = checkpoint::partition_keys(id);
  changes_.erase(prefix_ + keys.first, prefix_ + keys.end);
  headers_.erase(id);
}

std::optional<PageDamage> CheckpointEditor::mend(PartitionId id) {
  return mend_pages(*pages_->snapshot(), shard_, headers_.at(id), changes_);
}

Stored<void> CheckpointEditor::commit() {
  summary_.round = std::max<std::uint64_t>(summary_.round, 1);
  summary_.catalog_entries = catalog_entries_.size();
  checkpoint::Tally stored;
  for (const auto& [id, header] : headers_) {
    summary_.round = std::max(summary_.round, header.version.round);
    stored.move(id, 0, header.version.position);
  }
  summary_.partitions = stored.count;
  summary_.partitions_digest = stored.digest;
  const std::string key = checkpoint::summary_key();
  changes_.put(prefix_ + key, seal(key, summary_));
  return pages_->write(changes_);
}

}  // namespace bloomery::node
