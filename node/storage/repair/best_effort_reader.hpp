#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/protocol/ids.hpp"
#include "node/storage/database.hpp"
#include "node/storage/directory/folder.hpp"
#include "node/storage/journal/journal.hpp"
#include "node/storage/overlay.hpp"

namespace bloomery::node {

// The best that can be read of a data directory's databases. It changes no file.
class BestEffortReader {
 public:
  explicit BestEffortReader(const Folder& folder);

  // With all that is left of the journal.
  [[nodiscard]] Database& log() { return log_.journal->log(); }

  // The same, or if this shard's log is damaged, a reading that loses only the corrupt records instead of all
  // in their blocks. That one may be out of date without a trace.
  [[nodiscard]] Database& log(ShardId shard);

  // Whether any shard's log may have lost its last entries without a trace.
  [[nodiscard]] bool log_may_be_short() const { return log_may_be_short_; }

  // From which no read of this shard's records fails.
  [[nodiscard]] Database& pages(ShardId shard);

  [[nodiscard]] const std::vector<std::string>& damage() const { return damage_; }

 private:
  struct ReplayedLog {
    std::unique_ptr<Database> stored;
    std::unique_ptr<Overlay> index;
    std::unique_ptr<Journal> journal;
  };

  [[nodiscard]] std::unique_ptr<Database> open(const std::string& name);
  void replay_journal(ReplayedLog& replayed);

  const Folder& folder_;
  std::vector<std::string> damage_;
  bool log_may_be_short_ = false;
  bool log_went_back_ = false;
  ReplayedLog log_;
  ReplayedLog loose_log_;
  std::unique_ptr<Database> pages_;
  std::unique_ptr<Database> loose_pages_;
};

}  // namespace bloomery::node
