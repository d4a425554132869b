#include "common/cluster/etcd/messages.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <boost/lexical_cast.hpp>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <stdexcept>

#include "common/base/overloaded.hpp"
#include "common/base/quote.hpp"

namespace bloomery::etcd {
namespace {

using nlohmann::json;

constexpr std::size_t quoted_bytes = 200;

std::string to_base64(const std::string& bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(const std::string& text) {
  std::string bytes(text.size(), '\0');
  const int padded =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  const int size = padded - (text.ends_with("=") ? 1 : 0) - (text.ends_with("==") ? 1 : 0);
  if (size < 0) throw std::invalid_argument{"not base64"};
  bytes.resize(static_cast<std::size_t>(size));
  return bytes;
}

json one_key(const std::string& key) { return {{"key", to_base64(key)}}; }

json all_under(std::string folder) {
  json range = one_key(folder);
  ++folder.back();
  range["range_end"] = to_base64(folder);
  return range;
}

json comparing(json keys, const char* target, const char* result, const char* field, std::string operand) {
  keys["target"] = target;
  keys["result"] = result;
  keys[field] = std::move(operand);
  return keys;
}

json written(const std::string& prefix, const Condition& condition) {
  return std::visit(Overloaded{
                        [&](const HasRevision& has) {
                          return comparing(one_key(prefix + has.key), "MOD", "EQUAL", "mod_revision",
                                           std::to_string(has.revision));
                        },
                        [&](const HasValue& has) {
                          return comparing(one_key(prefix + has.key), "VALUE", "EQUAL", "value",
                                           to_base64(has.value));
                        },
                        [&](const NothingPutSince& since) {
                          return comparing(all_under(prefix + since.folder), "MOD", "LESS", "mod_revision",
                                           std::to_string(since.revision + 1));
                        },
                    },
                    condition);
}

json written(const std::string& prefix, const Transaction& transaction);

json written(const std::string& prefix, const Operation& operation) {
  return std::visit(
      Overloaded{
          [&](const Put& put) {
            json request = one_key(prefix + put.key);
            request["value"] = to_base64(put.value);
            request["lease"] = std::to_string(put.lease);
            return json{{"request_put", std::move(request)}};
          },
          [&](const Delete& gone) { return json{{"request_delete_range", one_key(prefix + gone.key)}}; },
          [&](const Get& get) { return json{{"request_range", one_key(prefix + get.key)}}; },
          [&](GetAll) { return json{{"request_range", all_under(prefix)}}; },
          [&](const PutIf& nested) {
            const Transaction transaction{nested.conditions, {nested.put}, {Get{nested.put.key}}};
            return json{{"request_txn", written(prefix, transaction)}};
          },
      },
      operation);
}

json written(const std::string& prefix, const Transaction& transaction) {
  json request = json::object();
  for (const auto& item : transaction.conditions) request["compare"].push_back(written(prefix, item));
  for (const auto& item : transaction.then) request["success"].push_back(written(prefix, item));
  for (const auto& item : transaction.otherwise) request["failure"].push_back(written(prefix, item));
  return request;
}

// The gateway leaves out what is zero or empty, and writes 64-bit numbers as strings.
std::int64_t number(const json& object, const char* field) {
  return boost::lexical_cast<std::int64_t>(object.value(field, "0"));
}

const json& part(const json& object, const char* field) {
  static const json nothing = json::object();
  return object.contains(field) ? object.at(field) : nothing;
}

KeyValue key_value(const std::string& prefix, const json& pair) {
  return {.key = from_base64(pair.value("key", "")).substr(prefix.size()),
          .value = from_base64(pair.value("value", "")),
          .revision = number(pair, "mod_revision"),
          .lease = number(pair, "lease")};
}

template <class Read>
auto parse(std::string_view body, Read read) -> Result<decltype(read(json{}))> {
  try {
    return read(json::parse(body));
  } catch (const std::exception&) {
    return fail(ErrorCode::unavailable, "etcd answered {}", error_message(body));
  }
}

}  // namespace

std::string transaction_request(const std::string& prefix, const Transaction& transaction) {
  return written(prefix, transaction).dump();
}

Result<TransactionReply> parse_transaction_reply(const std::string& prefix, std::string_view body) {
  return parse(body, [&](const json& reply) {
    TransactionReply read{.succeeded = reply.value("succeeded", false),
                          .revision = number(reply.at("header"), "revision")};
    const auto gather = [&](const json& response) {
      for (const json& pair : part(part(response, "response_range"), "kvs")) {
        read.found.push_back(key_value(prefix, pair));
      }
    };
    for (const json& response : part(reply, "responses")) {
      gather(response);
      if (!response.contains("response_txn")) continue;
      const json& nested = response.at("response_txn");
      read.put.push_back(nested.value("succeeded", false));
      for (const json& inner : part(nested, "responses")) gather(inner);
    }
    return read;
  });
}

std::string watch_request(const std::string& prefix, Revision from) {
  json request = all_under(prefix);
  request["start_revision"] = std::to_string(from);
  return json{{"create_request", std::move(request)}}.dump();
}

Result<std::vector<KeyValue>> parse_watch_line(const std::string& prefix, std::string_view line) {
  return parse(line, [&](const json& message) {
    const json& result = message.at("result");
    if (result.value("canceled", false)) throw std::runtime_error{"cancelled"};
    std::vector<KeyValue> changes;
    for (const json& event : part(result, "events")) {
      changes.push_back(key_value(prefix, event.at("kv")));
      changes.back().deleted = event.value("type", "") == "DELETE";
    }
    return changes;
  });
}

std::string grant_request(std::chrono::seconds ttl) { return fmt::format(R"({{"TTL":"{}"}})", ttl.count()); }

std::string lease_request(LeaseId lease) { return fmt::format(R"({{"ID":"{}"}})", lease); }

Result<LeaseId> parse_lease_reply(std::string_view body) {
  return parse(body, [](const json& reply) {
    const json& lease = reply.contains("header") ? reply : reply.at("result");
    return number(lease, "TTL") > 0 ? number(lease, "ID") : 0;
  });
}

std::string login_request(const std::string& user, const std::string& password) {
  return json{{"name", user}, {"password", password}}.dump(-1, ' ', false, json::error_handler_t::replace);
}

Result<std::string> parse_login_reply(std::string_view body) {
  auto token = parse(body, [](const json& reply) { return reply.at("token").get<std::string>(); });
  const auto fits_a_header = [](char letter) { return letter > ' ' && letter <= '~'; };
  constexpr std::size_t most_bytes = 16384;
  if (token && token->size() <= most_bytes && std::ranges::all_of(*token, fits_a_header)) return token;
  return fail(ErrorCode::unavailable, "etcd answered a login without a usable token");
}

Result<std::vector<std::string>> parse_alarm_reply(std::string_view body) {
  return parse(body, [](const json& reply) {
    if (!reply.is_object()) throw std::invalid_argument{"not an object"};
    std::set<std::string> names;
    for (const json& alarm : part(reply, "alarms")) names.insert(alarm.at("alarm").get<std::string>());
    return std::vector<std::string>{names.begin(), names.end()};
  });
}

Result<std::uint64_t> parse_status_reply(std::string_view body) {
  return parse(body,
               [](const json& reply) { return static_cast<std::uint64_t>(number(reply, "dbSizeInUse")); });
}

// docs/etcd.md says what is wrong with the earlier ones.
Result<void> check_version_reply(std::string_view body) {
  using Version = std::array<int, 3>;
  const Result<Version> version = parse(body, [](const json& reply) {
    std::istringstream text{reply.at("etcdserver").get<std::string>()};
    Version parts{};
    char dot = 0;
    if (!(text >> parts[0] >> dot >> parts[1] >> dot >> parts[2])) throw std::invalid_argument{"no version"};
    return parts;
  });
  if (!version) return fail(version.error());
  constexpr Version oldest{3, 4, 23};
  constexpr Version oldest_of_next{3, 5, 7};
  if (*version >= oldest_of_next || (*version >= oldest && *version < Version{3, 5, 0})) return {};
  return fail(ErrorCode::incompatible,
              "etcd {} is too old; upgrade it to {} or a later 3.4, or to {} or later",
              fmt::join(*version, "."), fmt::join(oldest, "."), fmt::join(oldest_of_next, "."));
}

std::string error_message(std::string_view body) {
  const json reply = json::parse(body, nullptr, false);
  const json& message = part(reply.contains("message") ? reply : part(reply, "error"), "message");
  const std::string_view cause = message.is_string() ? message.get_ref<const std::string&>() : body;
  return quote(cause.substr(0, quoted_bytes));
}

}  // namespace bloomery::etcd
