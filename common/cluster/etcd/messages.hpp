#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/base/error.hpp"

// The JSON that etcd's gateway speaks. Keys are given and returned without the cluster's prefix.
namespace bloomery::etcd {

using Revision = std::int64_t;
using LeaseId = std::int64_t;

struct KeyValue {
  std::string key;
  std::string value;
  Revision revision = 0;  // of its last change
  LeaseId lease = 0;
  bool deleted = false;
};

struct HasRevision {
  std::string key;
  Revision revision = 0;  // 0: the key does not exist
};
struct HasValue {
  std::string key;
  std::string value;
};
struct NothingPutSince {
  std::string folder;
  Revision revision = 0;
};
using Condition = std::variant<HasRevision, HasValue, NothingPutSince>;

struct Put {
  std::string key;
  std::string value;
  LeaseId lease = 0;
};
struct Delete {
  std::string key;
};
struct Get {
  std::string key;
};
struct GetAll {};

// A transaction within another, which succeeds or fails by itself. If it fails, it reads the key.
struct PutIf {
  std::vector<Condition> conditions;
  Put put;
};
using Operation = std::variant<Put, Delete, Get, GetAll, PutIf>;

// In the longest list of a transaction, together with the longest of any PutIf in it.
constexpr std::size_t most_operations = 128;

struct Transaction {
  std::vector<Condition> conditions;
  std::vector<Operation> then;
  std::vector<Operation> otherwise;
};

struct TransactionReply {
  bool succeeded = false;
  Revision revision = 0;
  std::vector<KeyValue> found;
  std::vector<bool> put;  // for each PutIf
};

std::string transaction_request(const std::string& prefix, const Transaction& transaction);
Result<TransactionReply> parse_transaction_reply(const std::string& prefix, std::string_view body);

std::string watch_request(const std::string& prefix, Revision from);
// An error means that the watch is over.
Result<std::vector<KeyValue>> parse_watch_line(const std::string& prefix, std::string_view line);

std::string grant_request(std::chrono::seconds ttl);
std::string lease_request(LeaseId lease);
// For a grant or a keepalive. 0 if the lease has run out.
Result<LeaseId> parse_lease_reply(std::string_view body);

std::string login_request(const std::string& user, const std::string& password);
// The token. An error never quotes the body.
Result<std::string> parse_login_reply(std::string_view body);

// The names of the alarms, each once.
Result<std::vector<std::string>> parse_alarm_reply(std::string_view body);

// The bytes that the database has in use.
Result<std::uint64_t> parse_status_reply(std::string_view body);

// Of GET /version. The error is `incompatible` for an etcd that is too old.
Result<void> check_version_reply(std::string_view body);

// The cause that the body of a refusal gives, as one quoted line.
std::string error_message(std::string_view body);

}  // namespace bloomery::etcd
