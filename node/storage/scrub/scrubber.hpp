#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/time.hpp"
#include "node/storage/scrub/scrub_slice.hpp"

namespace bloomery::node {

// How far the passes have come. It is stored format: add at the end.
struct ScrubProgress {
  UnixTime began_at;     // the latest pass
  UnixTime finished_at;  // the latest whole one
  std::uint64_t last_pass_bytes = 0;
  bool under_way = false;
  std::uint64_t bytes = 0;  // these three are of the pass under way
  ShardId shard = 0;
  std::string next_key;
  UnixTime lasting_damage_at;  // when some was last found; its repair ends the process
};

// Reads the checkpoints of all shards in a pass each period, slowly, so that damage is found while there is
// a good copy (R16). It changes nothing, and does not know which checkpoints are in use, so it only suspects.
class Scrubber {
 public:
  // Keeps the progress from one run of the process to the next. Both may fail without a word.
  struct Bookmark {
    std::function<std::string()> load = [] { return std::string{}; };
    std::function<void(std::string_view)> save = [](std::string_view /*bytes*/) {};
  };

  struct Parts {
    Database& pages;
    const Clock& clock;
    std::uint32_t shards = 0;
    Duration period{};
    std::size_t slice_bytes = 0;
    Bookmark bookmark;

    // With StoredDamage::from. It is repeated, and the pass waits, until any thread calls `acknowledge`.
    std::function<void(ShardId, const std::string& key, std::function<void()> acknowledge)> on_suspicion;
  };

  explicit Scrubber(Parts parts);

  // Reads a slice if one is due, and gives how long to rest.
  [[nodiscard]] Duration step();

  void save();  // step() does so too, about once a second

  [[nodiscard]] const ScrubProgress& progress() const { return progress_; }
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }  // in this run

 private:
  [[nodiscard]] Duration until_next_pass() const;
  [[nodiscard]] Duration rest_after(std::uint64_t bytes, Duration took) const;
  void move_past(ScrubbedSlice slice);

  Parts parts_;
  ScrubProgress progress_;
  Instant saved_at_;
  std::uint64_t bytes_read_ = 0;
  std::optional<ScrubbedSlice> suspect_;
  std::atomic<bool> acknowledged_ = false;
};

}  // namespace bloomery::node
