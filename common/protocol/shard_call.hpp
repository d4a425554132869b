#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "common/base/error.hpp"
#include "common/filter/core/answer.hpp"
#include "common/filter/core/hash.hpp"
#include "common/filter/core/piece.hpp"
#include "common/protocol/descriptor.hpp"
#include "common/protocol/shard_record.hpp"

// What can be asked of a shard, and what it answers. All of it is wire format: add at the end.
namespace bloomery {

struct FilterRef {
  FilterId id = 0;
  std::uint32_t generation = 0;
};

struct PartitionSlice {
  std::uint32_t partition = 0;
  std::uint32_t keys = 0;
};

// The keys of one request that fall in one shard, grouped by ascending partition.
struct KeyBatch {
  FilterRef filter;
  std::vector<PartitionSlice> slices;
  std::vector<filter::KeyHash> hashes;
  std::uint8_t width = 1;  // hashes for each key

  [[nodiscard]] std::size_t size() const { return width == 1 ? hashes.size() : hashes.size() / width; }
  [[nodiscard]] std::span<const filter::KeyHash> hashes_of(std::size_t first_key, std::size_t keys) const {
    return std::span{hashes}.subspan(first_key * width, keys * width);
  }
};

// Makes a write count once (R14): its reply is remembered until the deadline, and it is refused from then on.
struct Ticket {
  RequestId id;
  ShardTime deadline{};
  bool kept = false;  // the id is a client's: remember the reply for the idempotency window beyond that
};

// Names one replace: the shard that carries it out, and the entry that began it there.
struct Claimant {
  ShardId home = 0;
  LogIndex index = 0;

  bool operator==(const Claimant&) const = default;
};

// How far a replica's data can be trusted.
enum class Standing : std::uint8_t {
  whole,       // it holds all that it has acknowledged
  suspect,     // it stopped uncleanly, and its log may have lost a tail (R9)
  behind,      // it knows that it lacks entries, and is fetching them
  incomplete,  // it has a snapshot, but not yet the log that follows (R13)
  empty,       // it needs a snapshot
};

namespace request {

struct Ping {};  // Success
struct Check {   // Answers
  KeyBatch keys;
};
struct Add {  // Answers
  KeyBatch keys;
};
struct Lookup {  // Filters, with one or none
  std::string name;
};
struct List {  // Filters, in name order
  std::string prefix;
  std::string after;
  std::uint32_t limit = 0;
};
struct Measure {  // Measurement, of the filter's partitions in this shard
  FilterRef filter;
};
struct Create {           // Created
  Descriptor descriptor;  // the home shard picks the id
};
struct Drop {  // Success, or the Error filter_not_found or precondition_failed
  std::string name;
  std::optional<std::vector<FilterId>> only_ids;
};

// From a home shard's leader, which stamps them with its position (R5). Both give Success.
struct MakePartitions {
  Descriptor descriptor;
  ShardId home = 0;
  LogPosition stamp;
};
struct RemovePartitions {
  FilterId filter = 0;
  ShardId home = 0;
  LogPosition stamp;
};

struct Digest {};   // Digested: each replica takes a digest when it applies this, and shows it in its Report
struct Inspect {};  // Report; the only request that a replica answers whether or not it leads

struct ReadPiece {  // filter::Cut
  FilterRef filter;
  std::uint32_t partition = 0;
  filter::PageId from;
  std::uint32_t max_pages = 0;
};
struct LoadPiece {  // Success; a repeat changes nothing
  FilterRef filter;
  filter::Piece piece;
};

// To the home shard. The filter's partitions exist from the first, and take pieces; its name leads to them
// after the last. An import that is not kept alive for limits::import_silence is undone.
struct BeginImport {      // Created, or the Error filter_exists
  Descriptor descriptor;  // the home shard picks the id
  bool overwrite = false;
};
struct KeepImporting {  // Success
  std::string name;
  FilterId filter = 0;
};
struct EndImport {  // Created if `whole`, and else Success once nothing is left of it
  std::string name;
  FilterId filter = 0;
  bool whole = false;
};

struct Replace {  // Created
  std::string name;
  std::string from;
  std::optional<Descriptor> source;  // what `from` led to a moment ago
  std::optional<std::vector<FilterId>> only_ids;
  bool only_if_free = false;
};

// From the shard that carries out a replace to the home of its source. Both give Success.
struct ClaimName {  // locks the name, and raises its filter's generation by one
  std::string name;
  FilterRef filter;
  Claimant claimant;
  LogPosition stamp;
  std::optional<UnixTime> expires_at;  // that the claimant has copied
};
struct ReleaseName {
  std::string name;
  bool taken = false;  // the filter has left: erase the name
  Claimant claimant;
  LogPosition stamp;
};

// From a home shard's leader, like MakePartitions. Success.
struct RaiseGeneration {
  FilterRef filter;
  ShardId home = 0;
  LogPosition stamp;
};

struct SetExpiry {  // Success, or the Error filter_not_found or precondition_failed
  std::string name;
  ExpiryChange change;
  Duration left{};  // until `change.at`; the filter is dropped at once unless this is positive
  std::optional<std::vector<FilterId>> only_ids;
};
struct Scan {  // Names: the `limit` of lowest scan_rank() from `from` on, and any that tie with the last
  std::uint64_t from = 0;
  std::uint32_t limit = 0;
};

struct Remove {  // Answers
  KeyBatch keys;
};

// With a piece of another filter, for a merge.
struct GaugePiece {  // Gain; changes nothing
  LoadPiece load;
};
struct UnitePiece {  // Success, or the Error filter_full
  LoadPiece load;
};

// The steps by which an operator accepts a loss (R20).
struct Census {  // Census, from whatever copy the replica has
  List page;
  bool of_leader = false;
};
struct TakeLead {      // Report, once the replica that is asked leads with the copy that it has
  ShardRecord record;  // under which the shard was found to have no current one
};
struct MarkLost {  // Success; to the home shard
  std::string name;
  FilterId filter = 0;
  UnixTime at;
  bool renamed = false;  // the filter has another name by now: only erase this one
};
struct CloseLoss {  // Success; the shard takes clients' requests again
  Epoch epoch = 0;
};

}  // namespace request

using Request =
    std::variant<request::Ping, request::Check, request::Add, request::Lookup, request::List,
                 request::Measure, request::Create, request::Drop, request::MakePartitions,
                 request::RemovePartitions, request::Digest, request::Inspect, request::ReadPiece,
                 request::LoadPiece, request::BeginImport, request::KeepImporting, request::EndImport,
                 request::Replace, request::ClaimName, request::ReleaseName, request::RaiseGeneration,
                 request::SetExpiry, request::Scan, request::Remove, request::GaugePiece, request::UnitePiece,
                 request::Census, request::TakeLead, request::MarkLost, request::CloseLoss>;

[[nodiscard]] inline bool needs_ticket(const Request& request) {
  return std::holds_alternative<request::Add>(request) || std::holds_alternative<request::Create>(request) ||
         std::holds_alternative<request::Drop>(request) ||
         std::holds_alternative<request::BeginImport>(request) ||
         std::holds_alternative<request::EndImport>(request) ||
         std::holds_alternative<request::Replace>(request) ||
         std::holds_alternative<request::SetExpiry>(request) ||
         std::holds_alternative<request::Remove>(request) ||
         std::holds_alternative<request::UnitePiece>(request);
}

namespace response {

struct Success {};
struct Answers {
  std::vector<filter::Answer> answers;  // one for each key
  std::optional<Error> error;           // why some are unsettled
};
struct Filters {
  std::vector<Descriptor> descriptors;
};
struct Measurement {
  std::uint32_t partitions = 0;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  double error_rate_sum = 0;
  std::uint32_t most_layers = 0;
  std::uint64_t grown_capacity = 0;  // of the layers after the first
  std::uint64_t revision = 0;        // rises with every change to a partition; 0 from version 1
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
  Standing standing = Standing::empty;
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
struct NoPartition {};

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

struct Census {
  std::vector<Descriptor> listed;    // in name order
  std::vector<Descriptor> unlisted;  // with the first page: those on their way to a name
  bool unreadable = false;
};

}  // namespace response

using Response = std::variant<Error, response::Success, response::Answers, response::Filters,
                              response::Measurement, response::Created, response::Digested, response::Report,
                              response::NoPartition, response::NotLeader, response::Busy, response::Expired,
                              filter::Cut, response::Names, response::Gain, response::Census>;

struct Call {
  std::uint64_t id = 0;  // of this attempt, chosen by the caller
  ShardId shard = 0;
  Ticket ticket;
  std::shared_ptr<const Request> request;
};

struct Reply {
  std::uint64_t id = 0;
  std::optional<ShardTime> time;  // from a leader that serves
  Response response;
};

// What a frame between a router and a node holds. Nodes append their own alternatives.
using CallFrame = std::variant<Call, Reply>;

}  // namespace bloomery
