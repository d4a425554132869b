#pragma once

#include <variant>
#include <vector>

#include "common/base/error.hpp"
#include "common/filter/core/answer.hpp"
#include "common/filter/core/piece.hpp"
#include "common/protocol/check_counts.hpp"
#include "common/protocol/cluster_record.hpp"
#include "common/protocol/descriptor.hpp"
#include "common/protocol/intent.hpp"
#include "common/protocol/lease.hpp"
#include "common/protocol/shard_record.hpp"

// What a shard answers. All of it is stored and wire format: add at the end.
namespace bloomery {

namespace response {

struct Success {};

template <class Answer>
struct KeyAnswers {
  std::vector<Answer> answers;  // one for each key
  std::optional<Error> error;   // why some are unsettled

  // Of a write. With the first, some of its partitions have split or been renamed, and gave only what they
  // had answered before. All its keys must go to those that answer now, with these as the `earlier` answers
  // (R24).
  bool moved = false;
  bool oversized = false;   // one of them should split
  RebuildId rebuild = 0;    // the latest that they were told of (R25)
  std::uint64_t grown = 0;  // bytes, by an add that has a `quota_left`
};
using Answers = KeyAnswers<filter::Answer>;
using Counts = KeyAnswers<std::uint32_t>;
using Claims = KeyAnswers<ClaimAnswer>;

struct Filters {
  std::vector<Descriptor> descriptors;
};
struct PartitionSize {
  std::uint32_t partition = 0;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
  bool oversized = false;
};
struct Measurement {
  std::uint32_t partitions = 0;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  double error_rate_sum = 0;  // each weighed by its share of its origin
  std::uint32_t most_layers = 0;
  std::uint64_t grown_capacity = 0;  // of the layers after the first
  std::uint64_t revision = 0;        // rises with every change to a partition; 0 from version 1
  std::vector<PartitionSize> each;   // of those that were named
  std::optional<UnixTime> last_add_at;
  Duration idle_for{};           // since that add, in shard time
  CheckCounts checked;           // of all the filter's partitions in the shard, also those that have split
  std::uint64_t disk_bytes = 0;  // an estimate
  std::uint64_t aged_count = 0;  // those of `count` in a generation that is older than the window

  // Each is the highest of any partition. The last two are 0 unless one is in a filter::Transition.
  double fullness = 0;
  std::uint32_t earlier_generations = 0;
  double error_rate_bound = 0;
};
struct Measurements {
  std::vector<Measurement> each;  // one with no `partitions` stands for NoPartition
};
struct Created {
  Descriptor descriptor;
  bool fresh = false;  // false: this is the filter that had the name already, whatever its settings
};
struct Digested {
  LogIndex index = 0;
  std::uint64_t digest = 0;
};
struct Report {
  ShardRecord record;  // the newest that this replica has seen
  Completeness completeness = Completeness::empty;
  LogPosition last;
  LogIndex applied = 0;
  std::uint64_t bytes = 0;
  Digested digest;     // the latest, or zeros
  std::string damage;  // empty unless its stored data is damaged
  LogPosition mark;
  LogIndex reach = 0;   // how far the data on its disk goes, usable or not
  Epoch open_loss = 0;  // of a loss that waits for CloseLoss
};

// R4: the descriptor that the caller used is out of date. Nothing was changed.
struct NoPartition {
  bool after_resend = false;  // set by the ShardClient: but an earlier attempt may have taken effect
};

// Send it again, with the same ticket: to the record's leader, or to the same one a little later. A write
// that gets either may still take effect.
struct NotLeader {
  ShardRecord record;
};
struct Busy {};

// The ticket's deadline has passed, and this attempt changed nothing.
struct Expired {};

struct Names {
  std::vector<std::string> names;
  std::uint64_t filters = 0;  // in the whole shard
};

struct Gain {
  std::vector<filter::LayerState> layers;  // that the partition has
  std::vector<std::uint64_t> keys;         // that each of the piece's layers would add
};

struct Cuts {
  std::vector<filter::Cut> cuts;
};
struct Gains {
  std::vector<Gain> gains;
};

// What became of each piece of a call.
struct PieceFate {
  bool found = false;                    // its partition
  std::optional<filter::HashRange> had;  // it was left out, as the partition has these hashes of its merge
};
struct PieceFates {
  std::vector<PieceFate> fates;
};

// For the first few filters of a call.
struct ExportedFilters {
  struct Contents {
    bool found = false;  // if not, it needs an export of its own
    std::vector<filter::Piece> pieces;
    std::optional<UnixTime> last_add_at;
  };
  std::vector<Contents> filters;
};

// What became of each filter of a call. One that is `apart` needs an import of its own.
struct ImportedFilters {
  enum class Fate : std::uint8_t { made, exists, apart };
  std::vector<Fate> fates;
  std::vector<FilterId> ids;
  std::optional<UnixTime> created_at;  // of those that brought no such time
};

// One of the two names of a replace that is under way.
struct NameLock {
  std::string name;
  LockOwner owner;
  bool of_source = false;
};

struct Inventory {
  std::vector<Descriptor> listed;    // in name order
  std::vector<Descriptor> unlisted;  // with the first page: those on their way to a name
  bool unreadable = false;
  std::vector<NameLock> locks;  // with the first page
  LogPosition applied;          // as of which the filters are so
};

struct Recalled {
  struct Share {
    std::uint32_t partition = 0;
    std::vector<filter::Answer> answers;
  };
  std::vector<Share> shares;  // of the partitions that know the request
};

struct ManyAnswers {
  // A share that went as an Add of its own, and what that got.
  struct Apart {
    std::uint32_t share = 0;
    std::variant<Error, Answers, NoPartition> outcome;
  };

  std::vector<filter::Answer> answers;  // one for each key; those of a share that went apart mean nothing
  std::vector<Apart> apart;
};

struct Records {
  std::uint64_t version = 0;                  // 0 if there are none
  std::map<std::string, std::string> values;  // by name
};
struct RecordWritten {
  bool existed = false;
};

// A filter that is being loaded, or with no `chunks`, one that the name leads to.
struct Load {
  Descriptor descriptor;
  std::optional<ChunkLoad> chunks;
};

struct PageDropped {
  std::uint32_t count = 0;
  std::vector<std::string> left;    // each needs a Drop of its own
  std::optional<std::string> next;  // the page's last name, if more may follow
};

}  // namespace response

using Response =
    std::variant<Error, response::Success, response::Answers, response::Filters, response::Measurement,
                 response::Created, response::Digested, response::Report, response::NoPartition,
                 response::NotLeader, response::Busy, response::Expired, filter::Cut, response::Names,
                 response::Gain, response::Inventory, response::Counts, response::Recalled, response::Cuts,
                 response::Gains, response::PieceFates, response::Claims, response::ManyAnswers,
                 response::Records, response::RecordWritten, response::PageDropped, response::Measurements,
                 response::ExportedFilters, response::ImportedFilters, response::Load>;

// False if it has a filter or a layer of a kind that `version` lacks, as a node of a newer release may send.
[[nodiscard]] bool has_known_kinds(const Response& response, ProtocolVersion version = newest_version);

// What a router gives its client in place of a response that fails that test.
[[nodiscard]] Error unknown_kind();

}  // namespace bloomery
