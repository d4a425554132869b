#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "node/storage/journal/log_store.hpp"
#include "node/storage/journal/references.hpp"

namespace bloomery::node {

struct SegmentSizes {
  std::size_t bytes = 0;  // a segment is left once it holds this much, which is not 0
  std::size_t most = 2;   // beyond so many, entries are filed rather than another is made

  [[nodiscard]] std::size_t room_bytes() const { return bytes + bytes / 4; }  // with its last record
};

// Which segments of a journal the logs still need, and which may be overwritten (R15, R18). To retire one is
// to file the entries that are left in it, which makes it free.
//
// Any thread may call take(), and one at a time the rest. The database must then show how far the journal is
// indexed.
class Segments {
 public:
  Segments(ResolvedLog& log, const LogWriter& writer, JournalFiles& files, SegmentSizes sizes)
      : log_(&log), writer_(&writer), files_(&files), sizes_(sizes) {}

  // Comes first. Finds what the database refers to.
  [[nodiscard]] Stored<void> count_references();

  // Files all that is referred to, and leaves only the permanent segments, empty. The first is taken.
  [[nodiscard]] Stored<void> start_anew();

  void refer(const Reference& reference);

  // It gets no more records, and all that it has are indexed. Without `saved`, a start would read them again.
  void close(SegmentId segment, bool saved);

  // Syncs the database.
  [[nodiscard]] Stored<void> save();

  // A free segment, if there is one.
  [[nodiscard]] std::optional<SegmentId> take();

  // Sees to it that there is one. A disk that is short of space gets no more unless it must.
  [[nodiscard]] Stored<void> provide(bool short_of_space = false);

  // Gives back the space of all that are not needed, but one.
  [[nodiscard]] Stored<void> shrink();

  // Once in each period: counts it, and tells whether this segment is so old that it must be left.
  [[nodiscard]] bool grow_older(SegmentId current);

  // Retires those that are old or not needed, and zeros or removes those that have long been free. True if
  // every free one is then clean.
  enum class Purge : std::uint8_t { by_age, all_free, everything };
  [[nodiscard]] Stored<bool> purge(Purge extent);

  // At most.
  [[nodiscard]] std::uint64_t needed_bytes() const;

  // From this offset on, and synced if that is all of it. Any thread may call it, for what is its own to
  // write.
  [[nodiscard]] Stored<void> zero(SegmentId segment, std::uint64_t first = 0) const;

 private:
  // One shard's references to one segment.
  struct Share {
    LogIndex first = 0;  // the least and the greatest of their keys
    LogIndex last = 0;
    std::uint64_t bytes = 0;
  };
  struct Used {
    std::map<ShardId, Share> shares;
    bool closed = false;
    bool saved = false;  // the database holds, synced, all that was taken from it
    bool kept =
        false;  // references to it may lie in a damaged block, from which a repair can take them (R18)
    unsigned periods = 0;
  };
  struct Free {
    std::uint64_t snapshots = 0;  // those that may still read it
    bool clean = false;
    unsigned periods = 0;
  };

  [[nodiscard]] std::uint64_t needed_bytes(const Used& used) const;
  [[nodiscard]] bool has_spare();
  [[nodiscard]] Stored<void> make(SegmentId segment);
  [[nodiscard]] Stored<void> grow();
  [[nodiscard]] Stored<void> file_entries(SegmentId segment, Used& used);
  [[nodiscard]] Stored<void> retire_if(const std::function<bool(SegmentId, const Used&)>& chosen);
  [[nodiscard]] Stored<void> clean_if(const std::function<bool(SegmentId, const Free&)>& chosen);

  ResolvedLog* log_;
  const LogWriter* writer_;
  JournalFiles* files_;
  SegmentSizes sizes_;
  std::map<SegmentId, Used> used_;

  std::mutex free_mutex_;
  std::map<SegmentId, Free> free_;
};

}  // namespace bloomery::node
