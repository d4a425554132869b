#include "node/storage/scrub/scrub_slice.hpp"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "node/storage/checkpoint/checkpoint_parser.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node {
namespace {

// Each slice within a partition reads its header again, which must stay a small part of the work.
constexpr std::size_t least_bytes_per_header_byte = 8;

constexpr std::size_t longest_probed_key = 512;

// Not a lack of memory or of file descriptors, which says nothing about the disk.
bool shows_damage(const DiskError& error) {
  return error.kind == DiskError::Kind::corruption ||
         error.message.find(std::generic_category().message(EIO)) != std::string::npos;
}

// The last key for which `holds`, which must be so for all keys up to that one. It bisects each byte.
template <class Test>
std::string last_key_where(Test holds) {
  std::string key;
  while (key.size() < longest_probed_key && holds(key + '\0')) {
    unsigned byte = 0;
    for (unsigned bit = 0x80; bit > 0; bit >>= 1U) {
      if (holds(key + static_cast<char>(byte | bit))) byte |= bit;
    }
    key += static_cast<char>(byte);
  }
  return key;
}

class SliceReader {
 public:
  SliceReader(Database& pages, ShardId shard, std::string from, std::size_t max_bytes)
      : snapshot_(pages.uncached_snapshot()), parser_(shard), next_(std::move(from)), max_bytes_(max_bytes) {}

  ScrubbedSlice read() && {
    if (const std::optional<PartitionId> id = checkpoint::partition_of_key(first_);
        id && checkpoint::header_key(*id) < first_ && first_ < checkpoint::partition_keys(*id).end) {
      const KeyRange header = checkpoint::only(checkpoint::header_key(*id));
      next_ = header.first;
      scan(prefix_ + header.end);
      if (slice_.damage)
        slice_.next = std::max(slice_.next.value_or(""), checkpoint::partition_keys(*id).end);
      if (slice_.damage || slice_.postponed) return std::move(slice_);
      max_bytes_ += least_bytes_per_header_byte * std::exchange(slice_, {}).bytes;
      parser_.skip_pages_before(next_ = first_);
    }
    scan(end_);
    if (slice_.damage || slice_.next) return std::move(slice_);
    if (const Result<void> whole = parser_.finish_partition(); !whole) note_damage(whole.error(), next_);
    return std::move(slice_);
  }

 private:
  void scan(const std::string& end) {
    const Stored<void> read =
        snapshot_->scan(prefix_ + next_, end, [this](std::string_view key, std::string_view value) {
          return check(key.substr(prefix_.size()), value);
        });
    if (read || slice_.damage) return;
    const DiskError& error = read.error();
    if (!shows_damage(error)) return postpone();

    // The database does not say which key it failed at.
    if (error.lasting) {
      const std::string last =
          last_key_where([this](const std::string& key) { return key <= next_ || !can_read(key, end_); });
      slice_.damage = {.cause = parser_.unreadable(error.message).message, .from = next_, .lasting = true};
      return resume_at(last + '\0');
    }
    if (can_read(next_, end)) return postpone();
    // A search reads a bad sector a hundred times, and each may take seconds.
    if (const auto page = parser_.expected_page(); page && !can_read(page->key, end))
      return note_damage(parser_.unreadable(error.message), page->key);
    const std::string bad = last_key_where(
        [this](const std::string& key) { return key <= next_ || can_read(next_, prefix_ + key); });
    if (parser_.is_dead(bad)) return resume_at(bad + '\0');
    note_damage(parser_.unreadable(error.message), bad);
  }

  // Whether the first record from this key on can be read, if there is one before `end`.
  bool can_read(const std::string& key, const std::string& end) {
    const auto stop = [](std::string_view /*key*/, std::string_view /*value*/) { return false; };
    return snapshot_->scan(prefix_ + key, end, stop).has_value();
  }

  // Gives whether to go on.
  bool check(std::string_view key, std::string_view value) {
    slice_.bytes += key.size() + value.size();
    Result<void> sound;
    if (checkpoint::is_checks_key(key)) {
      sound = parser_.finish_partition();
    } else if (!parser_.is_dead(key)) {
      sound = parser_.parse(key, value).map([](const checkpoint::Parsed& /*parsed*/) {});
    }
    if (!sound) {
      note_damage(sound.error(), key);
      return false;
    }
    next_ = std::string{key} + '\0';
    // A parser must see the catalog's replies from their first record on.
    if (slice_.bytes >= max_bytes_ && !key.starts_with(checkpoint::replies_tag)) slice_.next = next_;
    return !slice_.next;
  }

  // `key` is the record's, unless a page was due.
  void note_damage(const Error& error, std::string_view key) {
    if (const std::optional<checkpoint::Parser::Expected> page = parser_.expected_page()) {
      slice_.damage = {error.message, next_, page->partition, page->id};
      return resume_at(page->key + '\0');
    }
    const std::optional<PartitionId> partition = checkpoint::partition_of_key(key);
    slice_.damage = {error.message, next_, partition};
    // Pages cannot be checked without their header.
    resume_at(std::max(std::string{key} + '\0', partition ? checkpoint::partition_keys(*partition).end : ""));
  }

  void resume_at(std::string key) {
    if (key.starts_with(checkpoint::replies_tag)) key = checkpoint::summary_key();
    slice_.next = key > checkpoint::summary_key() ? std::nullopt : std::optional{std::move(key)};
  }

  void postpone() { slice_ = {.next = first_, .postponed = true}; }

  std::unique_ptr<Snapshot> snapshot_;
  checkpoint::Parser parser_;
  std::string prefix_ = make_key(parser_.shard());
  std::string end_ = make_key(parser_.shard() + 1);
  std::string next_;  // just past the last sound record
  std::string first_ = next_;
  std::size_t max_bytes_;
  ScrubbedSlice slice_;
};

}  // namespace

ScrubbedSlice scrub_slice(Database& pages, ShardId shard, const std::string& from, std::size_t max_bytes) {
  return SliceReader{pages, shard, from, max_bytes}.read();
}

}  // namespace bloomery::node
