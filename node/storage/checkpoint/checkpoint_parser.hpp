#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "common/base/error.hpp"
#include "node/storage/checkpoint/checkpoint_format.hpp"

namespace bloomery::node::checkpoint {

// Bits of the partition whose header came last.
struct Bits {
  filter::PageId id;
  std::string_view bytes;
};
struct PartitionReplies {
  ReplyMemory::Replies replies;
};
struct PageOfReplies {
  PageRef ref;
  ReplyPage page;
};
struct PageOfClaims {
  std::vector<ClaimedKey> claims;
};
struct CatalogReplies {
  ReplyMemory::Replies replies;
};

using Parsed = std::variant<CatalogEntry, Header, Bits, PartitionReplies, CatalogReplies, Summary,
                            PageOfReplies, PageOfClaims>;

// False if no partition of this release could have it. Its sizes must not be asked for then.
[[nodiscard]] bool well_formed(const Header& header);

// What the page that `wanted` names has for its key. `value` is empty if the page is missing.
[[nodiscard]] Result<std::optional<ReplyMemory::Remembered>> parse_cold_reply(ShardId shard,
                                                                              const ColdReply& wanted,
                                                                              std::string_view value);

// Decodes a checkpoint's live records in key order, and notices any that is damaged, missing or out of date.
// It takes any bytes, and holds one partition's page table and one page at most.
class Parser {
 public:
  enum class Pages : std::uint8_t { read, skipped };

  struct Expected {
    PartitionId partition;
    filter::PageId id;
    std::string key;
  };

  explicit Parser(ShardId shard, Pages pages = Pages::read) : shard_(shard), pages_(pages) {}

  [[nodiscard]] ShardId shard() const { return shard_; }
  [[nodiscard]] bool skips_pages() const { return pages_ == Pages::skipped; }
  [[nodiscard]] const Tally& partitions() const { return partitions_; }  // so far
  [[nodiscard]] const Summary& summary() const { return summary_; }

  // Whether this is a page that no header names, which a crash can leave.
  [[nodiscard]] bool is_dead(std::string_view key) const;

  // To go on in the middle of the partition whose header came last.
  void skip_pages_before(std::string_view key);

  // Empty unless the next live record must be a page.
  [[nodiscard]] std::optional<Expected> expected_page() const;

  // Bits last as long as `value`, and until the next call.
  [[nodiscard]] Result<Parsed> parse(std::string_view key, std::string_view value);
  [[nodiscard]] Result<void> finish() const;
  [[nodiscard]] Result<void> finish_partition() const;  // for a part of a checkpoint

  // Names the record that comes next as nearly as is known, for when it cannot be read.
  [[nodiscard]] Error unreadable(std::string_view cause) const;

 private:
  Result<Parsed> parse_sealed(std::string_view key, std::string_view value);
  Result<Parsed> parse_catalog_entry(std::string_view key, std::string_view value);
  Result<Parsed> parse_header(std::string_view key, std::string_view value);
  Result<Parsed> parse_page(std::string_view key, std::string_view value);
  Result<Parsed> parse_replies(std::string_view key, std::string_view value);
  Result<Parsed> parse_summary(std::string_view key, std::string_view value);

  [[nodiscard]] bool expects_page() const { return !skips_pages() && next_page_ < header_.pages.size(); }
  [[nodiscard]] std::string page_name() const;
  [[nodiscard]] tl::unexpected<Error> damage(std::string_view what) const;

  ShardId shard_;
  Pages pages_;
  std::string last_key_;
  Header header_;
  ProtocolVersion header_version_ = newest_version;  // and that of its pages of replies
  std::string unpacked_;
  std::size_t next_page_ = 0;
  std::uint64_t catalog_entries_ = 0;
  std::uint32_t reply_records_ = 0;

  // The summary comes last, and only then is it known whether the latest round was finished.
  Tally partitions_;
  std::uint64_t latest_round_ = 0;
  Tally undo_latest_;  // what taking that round back would add
  Summary summary_;
};

}  // namespace bloomery::node::checkpoint
