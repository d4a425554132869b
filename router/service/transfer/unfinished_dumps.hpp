#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/base/error.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery {

// One call of a dump.
struct DumpCall {
  std::string name;
  std::int64_t iterator = 0;
  std::int64_t connection = 0;  // one number for each of this process's
};

// An export that goes out in our own format.
struct OwnDump;

// What a process remembers of dumps between their chunks, for limits::load_silence. A client may change
// connections, and so event loops; any thread may call it.
class UnfinishedDumps {
 public:
  static constexpr std::size_t most_positions = 16384;

  // RedisBloom's iterators are bare offsets, so only the positions that dumps have reached tell that a name
  // has come to lead to another filter. This is whether the call may go on with a dump of another one.
  // Unless its own connection has come just so far, any dump of the name that has may be the one.
  [[nodiscard]] bool may_mix(const DumpCall& call, FilterId filter) const;

  // The call was answered with the iterator `next`, which is 0 at the end.
  void advance(const DumpCall& call, FilterId filter, std::int64_t next, Instant now);

  // Our own iterators have no room for an export's place, so they only name it. Whoever takes one out has it
  // alone, until it is put back or forgotten.
  using Key = std::pair<std::string, std::int64_t>;
  [[nodiscard]] Result<void> keep(const Key& key, std::shared_ptr<OwnDump> dump, Instant now);
  [[nodiscard]] Result<std::shared_ptr<OwnDump>> take_out(const Key& key, Instant now);
  void put_back(const Key& key, std::shared_ptr<OwnDump> dump, Instant now);
  void forget(const Key& key);

  void expire(Instant now);

 private:
  struct Position {
    DumpCall next;
    FilterId filter = 0;
    Instant at;
    std::int64_t answered = 0;  // the iterator before, which comes again if the reply was lost
  };
  using Positions = std::list<Position>;

  struct Kept {
    std::shared_ptr<OwnDump> dump;  // null while it is out
    Instant at;
  };

  [[nodiscard]] auto positions_of(const std::string& name) const;
  void erase(Positions::iterator position);

  mutable std::mutex mutex_;
  Positions positions_;                           // oldest first
  std::map<Key, Positions::iterator> by_caller_;  // by name and connection
  std::map<Key, Kept> own_;
};

}  // namespace bloomery
