#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/cluster/cluster_view.hpp"
#include "common/cluster/etcd/marks.hpp"
#include "common/cluster/etcd/messages.hpp"
#include "common/cluster/history.hpp"

// A cluster's keys and values, described in docs/etcd.md.
namespace bloomery::etcd {

struct Settings {
  std::uint32_t replicas = 3;
  std::uint32_t shards = 64;

  bool operator==(const Settings&) const = default;
};

struct Founding {
  ClusterId id = 0;
  std::vector<NodeId> founders;
  std::uint64_t restored_at_ms = 0;  // rises with each restore, which is how others learn of it
};

// The founders' shards, spelled out so that no later member or version of place() can change them. It has a
// key of its own because every swap sends the founding's value along.
struct FirstPlacement {
  Placement holders;
};

// A version of a shard's record that a node holds, and found etcd to lack. Only a rollback can cause that.
struct NewerRecord {
  ShardId shard = 0;
  std::uint64_t version = 0;

  bool operator==(const NewerRecord&) const = default;
};

struct Announcement {
  Member member;
  ClusterId cluster = 0;
  std::optional<NewerRecord> ahead;
  History history;
  std::vector<std::uint32_t> secret_hints;  // the first release gives none
  bool slow = false;                        // R30

  bool operator==(const Announcement&) const = default;
};

// The newest version that a member speaks. It has a key of its own because a router of the first release
// would drop it from the member's value in a drain.
struct MemberVersion {
  ProtocolVersion version = oldest_version;
};

// That a member is absent (R29). It has a key of its own for the same reason.
struct Absence {
  std::string name;  // for a person who reads etcd
};

struct Tombstone {
  std::string name;
  bool by_operator = false;  // otherwise replaced, or written by the first release
};

namespace keys {

constexpr const char* settings = "settings";
constexpr const char* founding = "founding";
constexpr const char* first_placement = "first-placement";
constexpr const char* history = "history";
constexpr const char* last_swap = "last-swap";
constexpr const char* present_folder = "present/";
std::string member(NodeId node);
std::string version(NodeId node);
std::string absent(NodeId node);
std::string removed(NodeId node);
std::string present(NodeId node);
std::string shard(ShardId shard);

}  // namespace keys

// Members must have passed check().
std::string encode(const Settings& settings);
std::string encode(const Founding& founding);
std::string encode(const FirstPlacement& placement);
std::string encode(const Member& member);
std::string encode(const MemberVersion& speaks);
std::string encode(const Absence& absence);
std::string encode(const History& history);
std::string encode(const Announcement& announcement);
std::string encode(const Tombstone& tombstone);
std::string encode(const ShardRecord& record);

Result<void> check(const Settings& settings);
Result<void> check(const Member& member);

template <class T>
struct Stored {
  T value;
  KeyValue raw;
};

// What etcd holds at one revision.
struct Contents {
  Revision revision = 0;
  std::optional<Stored<Settings>> settings;
  std::optional<Stored<Founding>> founding;
  std::optional<Stored<FirstPlacement>> first_placement;
  std::optional<Stored<History>> history;
  std::map<NodeId, Stored<Member>> members;  // without their versions and absences
  std::map<NodeId, Stored<MemberVersion>> versions;
  std::map<NodeId, Stored<Absence>> absent;
  std::map<NodeId, Stored<Tombstone>> removed;
  std::map<NodeId, Stored<Announcement>> present;
  std::map<ShardId, Stored<ShardRecord>> records;
  StoredMarks marks;
  std::map<std::string, Error> unreadable;  // by key

  // Keys that this version does not know are ignored.
  void apply(const KeyValue& change);

  [[nodiscard]] Result<void> readable() const;
  [[nodiscard]] ProtocolVersion recorded_version(NodeId node) const;

  // Each with the version that it announces or, if it is down, has recorded, and with its absence.
  [[nodiscard]] std::vector<Member> members_by_name() const;

  // Whether the member's own key says just this.
  [[nodiscard]] bool has_on_record(const Member& member) const;
  [[nodiscard]] const Member* member_named(const std::string& name) const;  // null if none
};

Contents contents_of(const TransactionReply& reply);

}  // namespace bloomery::etcd
