#include "node/storage/scrub/scrub_slice.hpp"

#include <memory>
#include <utility>

#include "node/storage/checkpoint/checkpoint_parser.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

// Each slice within a partition reads its header again, which must stay a small part of the work.
constexpr std::size_t least_bytes_per_header_byte = 8;

class SliceReader {
 public:
  SliceReader(Database& pages, ShardId shard, std::string from, std::size_t max_bytes)
      : snapshot_(pages.uncached_snapshot()), parser_(shard), next_(std::move(from)), max_bytes_(max_bytes) {}

  ScrubbedSlice read() && {
    const std::string from = next_;
    if (const std::optional<PartitionId> id = checkpoint::partition_of_key(from);
        id && checkpoint::header_key(*id) < from && from < checkpoint::partition_keys(*id).end) {
      const KeyRange header = checkpoint::only(checkpoint::header_key(*id));
      scan(prefix_ + header.first, prefix_ + header.end);
      if (slice_.damage) return std::move(slice_);
      max_bytes_ += least_bytes_per_header_byte * std::exchange(slice_, {}).bytes;
      parser_.skip_pages_before(next_ = from);
    }
    scan(prefix_ + from, make_key(parser_.shard() + 1));
    if (slice_.damage || slice_.next) return std::move(slice_);
    if (const Result<void> whole = parser_.finish_partition(); !whole) note_damage(whole.error());
    return std::move(slice_);
  }

 private:
  void scan(const std::string& first, const std::string& end) {
    const Stored<void> read =
        snapshot_->scan(first, end, [this](std::string_view key, std::string_view value) {
          return check(key.substr(prefix_.size()), value);
        });
    if (read || slice_.damage) return;
    note_damage(parser_.unreadable(read.error().message));
    if (slice_.damage && read.error().lasting) slice_.damage->partition.reset();
  }

  // Gives whether to go on.
  bool check(std::string_view key, std::string_view value) {
    slice_.bytes += key.size() + value.size();
    if (checkpoint::is_checks_key(key)) return true;
    if (!parser_.is_dead(key)) {
      if (const Result<checkpoint::Parsed> parsed = parser_.parse(key, value); !parsed) {
        note_damage(parsed.error(), checkpoint::partition_of_key(key));
        return false;
      }
    }
    next_ = std::string{key} + '\0';
    // A parser must see the catalog's replies from their first record on.
    if (slice_.bytes >= max_bytes_ && !key.starts_with(checkpoint::replies_tag)) slice_.next = next_;
    return !slice_.next;
  }

  void note_damage(const Error& error, std::optional<PartitionId> partition = {}) {
    const std::optional<checkpoint::Parser::Expected> page = parser_.expected_page();
    if (page) partition = page->partition;
    slice_.damage = {error.message, next_, partition, page ? std::optional{page->id} : std::nullopt};
    slice_.next = partition ? std::optional{checkpoint::partition_keys(*partition).end} : std::nullopt;
  }

  std::unique_ptr<Snapshot> snapshot_;
  checkpoint::Parser parser_;
  std::string prefix_ = make_key(parser_.shard());
  std::string next_;  // just past the last sound record
  std::size_t max_bytes_;
  ScrubbedSlice slice_;
};

}  // namespace

ScrubbedSlice scrub_slice(Database& pages, ShardId shard, const std::string& from, std::size_t max_bytes) {
  return SliceReader{pages, shard, from, max_bytes}.read();
}

}  // namespace bloomery::node
