#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/base/time.hpp"
#include "common/net/address.hpp"

namespace bloomery {

// What every client command takes.
struct ClientOptions {
  Address router;  // from --url, as is `https`
  bool https = false;
  std::string token;
  std::filesystem::path ca_file;  // empty: the system's authorities
  bool json = false;
  Duration retry_for{};
};

// Those that were given, by the API's names. The router judges them.
using TypedSettings =
    std::map<std::string, std::variant<bool, std::uint64_t, double, std::string, std::nullptr_t>>;

enum class FilterAction : std::uint8_t {
  create,
  info,
  list,
  plan,
  replace,
  merge,
  expire,
  partitions,
  change,
  usage
};

struct FilterCommand : ClientOptions {
  FilterAction action{};
  std::string name;                          // for list and usage, a prefix
  std::string sort;                          // for list; empty: by name
  std::optional<std::uint32_t> limit;        // for list
  TypedSettings settings;                    // for create, plan and change
  std::string from;                          // for replace and merge
  std::optional<std::uint64_t> ttl_seconds;  // for expire; empty: never
  bool allow_shrink = false;                 // for replace
};

// Has `names` or a `prefix`.
struct DropCommand : ClientOptions {
  std::vector<std::string> names;
  std::string prefix;
  bool if_exists = false;
  bool yes = false;
};

enum class TemplateAction : std::uint8_t { set, info, list, drop };

struct TemplateCommand : ClientOptions {
  TemplateAction action{};
  std::string prefix;
  TypedSettings settings;  // for set
};

enum class TokenAction : std::uint8_t { create, change, list, revoke };

// What is empty is left out of the request.
struct TokenCommand : ClientOptions {
  TokenAction action{};
  std::string name;
  std::vector<std::string> can;
  std::vector<std::string> prefixes;
  std::optional<std::uint64_t> max_bytes;
  bool lifts_quota = false;
};

struct KeyVerb {
  std::string_view route;
  std::string_view field;  // of the reply; also the word for true
  std::string_view no;     // the word for false; empty if the answers are numbers
  bool writes = false;

  [[nodiscard]] constexpr bool gives_numbers() const { return no.empty(); }
};

// add, check, count, remove, load and dedup.
struct KeyCommand : ClientOptions {
  KeyVerb operation;
  std::string name;
  std::filesystem::path export_file;  // asked in place of a router's filter
  bool guava = false;                 // that file's format
  std::vector<std::string> keys;
  std::filesystem::path list = "-";  // read if there are no `keys`
  std::optional<std::string> encoding;
  bool create = false;  // the filter, if it is missing
  TypedSettings settings;
  bool prefers_set = false;  // to the Bloom filter that `settings` describe, which also serves
  std::optional<bool> only;  // print just the keys that get this answer
  bool only_count = false;   // print no key
  bool many = false;         // each line names its filter, before a tab
  bool hashes = false;       // sends hashed batches while the filter takes them
  bool streams = false;      // does not read a file ahead for bad lines
  bool follow = false;       // goes on with whichever filter has the name

  // Only with one is a repeated key sure to be called new where it comes first.
  std::uint32_t connections = 1;
};

enum class ClaimAction : std::uint8_t { claim, release, dedup };

// claim, release and dedup --exec.
struct ClaimCommand : KeyCommand {
  ClaimAction action{};
  std::string lease;  // to renew or to release
  std::uint64_t lease_seconds = 0;
  std::string exec;
  std::uint32_t batch_lines = 0;
};

// Has one of `exec`, `lists` and `abandon`.
struct RebuildCommand : KeyCommand {
  std::string exec;
  std::vector<std::filesystem::path> lists;
  bool abandon = false;
  Duration settle{};
  std::string keep_as;
  bool keep_seed = false;
  bool allow_shrink = false;
  bool discard_adds = false;
};

enum class TransferAction : std::uint8_t { export_filter, import_filter, backup, restore, describe_export };

struct TransferCommand : ClientOptions {
  TransferAction action{};
  std::string name;            // for export and import
  std::filesystem::path path;  // their file, or a backup's folder
  bool overwrite = false;
  bool guava = false;              // the format of an export or an import
  bool if_changed = false;         // for export
  std::uint64_t idle_seconds = 0;  // for import; 0: none

  // For import and restore: whether the time since the export counts for a rolling filter.
  bool ages = true;

  // For backup and restore.
  std::string prefix;
  std::vector<std::string> names;  // empty: all
  std::vector<std::filesystem::path> exclusion_lists;

  bool packs = true;  // for backup: whether many small filters share a file

  // For restore.
  bool merge = false;
  enum class Expired : std::uint8_t { fail, skip, restore } expired{};
  std::optional<std::uint64_t> expired_ttl_seconds;  // of those that are restored; empty: never
};

// A Redis server, or any node of a Redis Cluster.
struct RedisUrl {
  Address address;
  bool tls = false;
  std::string user;
  std::string password;
  std::optional<std::uint32_t> database;
  bool has_lone_word = false;  // before its `@`, which is taken for the password
};

struct MigrateCommand : ClientOptions {
  RedisUrl source;
  std::filesystem::path source_ca_file;  // empty: the system's authorities
  std::filesystem::path source_cert;
  std::filesystem::path source_key;
  std::string match;  // empty: every key
  bool merge = false;
};

enum class ClusterAction : std::uint8_t { status, drain, undrain, remove, verify, recover };

struct ClusterCommand : ClientOptions {
  ClusterAction action{};
  std::string node;  // for drain, undrain and remove
  bool wait = true;
  bool force = false;                     // for recover
  std::optional<std::uint32_t> replicas;  // for recover
  bool accept_loss = false;               // for recover
};

}  // namespace bloomery
