#include "common/cluster/etcd/contents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <charconv>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "common/base/limits.hpp"
#include "common/base/quote.hpp"

namespace bloomery::etcd {
namespace {

using nlohmann::json;

constexpr std::uint64_t format_version = 1;
constexpr std::size_t member_text_bytes = 300;
constexpr const char* members_folder = "members/";
constexpr const char* versions_folder = "versions/";
constexpr const char* absent_folder = "absent/";
constexpr const char* removed_folder = "removed/";
constexpr const char* shards_folder = "shards/";
constexpr int hexadecimal = 16;
constexpr int decimal = 10;

void require(bool condition, const std::string& otherwise) {
  if (!condition) throw std::invalid_argument{otherwise};
}

void require(const Result<void>& checked) {
  if (!checked) throw std::invalid_argument{checked.error().message};
}

std::string hex(std::uint64_t id) { return fmt::format("{:016x}", id); }

json hex(const std::vector<NodeId>& nodes) {
  json list = json::array();
  for (const NodeId node : nodes) list.push_back(hex(node));
  return list;
}

template <class Number>
Number parse_number(std::string_view text, int base) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  require(error == std::errc{} && end == text.data() + text.size(), "an id is malformed");
  return number;
}

std::uint64_t id(const json& text) {
  return parse_number<std::uint64_t>(text.get<std::string>(), hexadecimal);
}

std::vector<NodeId> ids(const json& list) {
  std::vector<NodeId> nodes;
  for (const json& text : list) nodes.push_back(id(text));
  return nodes;
}

template <class Number = std::uint64_t>
Number count(const json& object, const char* field) {
  const json& number = object.at(field);
  require(number.is_number_unsigned() && std::in_range<Number>(number.get<std::uint64_t>()),
          fmt::format("{} is not a count", field));
  return number.get<Number>();
}

std::string versioned(json value) {
  value["format"] = format_version;
  return value.dump();
}

json fields(const Member& member) {
  return {{"id", hex(member.id)},
          {"name", member.name},
          {"address", member.address},
          {"zone", member.zone},
          {"draining", member.draining}};
}

json fields(const History& history) {
  return {
      {"version", history.version}, {"had_tokens", history.had_tokens}, {"had_secret", history.had_secret}};
}

ProtocolVersion version_in(const json& value) {
  const auto version = count<ProtocolVersion>(value, "version");
  require(version >= oldest_version, "the version is 0");
  return version;
}

void read(const json& value, MemberVersion& speaks) { speaks.version = version_in(value); }

void read(const json& value, Absence& absence) { value.at("name").get_to(absence.name); }

void read(const json& value, History& history) {
  history = {version_in(value), value.at("had_tokens").get<bool>(), value.at("had_secret").get<bool>()};
}

void read(const json& value, Settings& settings) {
  settings = {count<std::uint32_t>(value, "replicas"), count<std::uint32_t>(value, "shards")};
  require(check(settings));
}

void read(const json& value, Founding& founding) {
  founding.id = id(value.at("id"));
  founding.founders = ids(value.at("founders"));
  founding.restored_at_ms = count(value, "restored_at_ms");
  require(founding.id != 0, "the id is 0");
}

void read(const json& value, FirstPlacement& placement) {
  for (const json& holders : value.at("shards")) {
    require(!holders.empty(), "a shard has no node");
    placement.holders.push_back(ids(holders));
  }
}

void read(const json& value, Member& member) {
  member.id = id(value.at("id"));
  value.at("name").get_to(member.name);
  value.at("address").get_to(member.address);
  value.at("zone").get_to(member.zone);
  value.at("draining").get_to(member.draining);
  member.version = oldest_version;
  require(check(member));
}

void read(const json& value, Announcement& announcement) {
  read(value, announcement.member);
  announcement.cluster = id(value.at("cluster"));
  if (const auto ahead = value.find("ahead"); ahead != value.end()) {
    announcement.ahead = {count<ShardId>(*ahead, "shard"), count(*ahead, "version")};
  }
  if (value.contains("version")) announcement.member.version = version_in(value);
  if (value.contains("history")) read(value.at("history"), announcement.history);
  announcement.slow = value.value("slow", false);
  for (const json& hint : value.value("secret_hints", json::array())) {
    require(hint.is_number_unsigned(), "a secret's hint is not a count");
    announcement.secret_hints.push_back(hint.get<std::uint32_t>());
  }
}

void read(const json& value, Tombstone& tombstone) {
  tombstone = {value.at("name").get<std::string>(), value.value("by_operator", false)};
}

void read(const json& value, ShardRecord& record) {
  record = {count(value, "version"), count(value, "epoch"), id(value.at("leader")), ids(value.at("in_sync"))};
  require(record.includes(record.leader), "the leader is not in sync");
}

template <class T>
void update(std::optional<Stored<T>>& slot, const KeyValue& change) {
  slot.reset();
  if (change.deleted) return;
  const json value = json::parse(change.value, nullptr, false);
  require(value.is_object(), "it is not a JSON object");
  const std::uint64_t format = count(value, "format");
  require(format <= format_version,
          fmt::format("it has format {}, and this version of Bloomery reads format {}; upgrade it", format,
                      format_version));
  Stored<T> stored{.raw = change};
  read(value, stored.value);
  slot = std::move(stored);
}

template <class Id, class T>
void update(std::map<Id, Stored<T>>& folder, std::string_view name, int base, const KeyValue& change) {
  if (!change.key.starts_with(name)) return;
  const Id id = parse_number<Id>(std::string_view{change.key}.substr(name.size()), base);
  folder.erase(id);
  std::optional<Stored<T>> slot;
  update(slot, change);
  if (slot) folder.emplace(id, std::move(*slot));
}

bool is_plain_text(const std::string& text) {
  using Utf8 = boost::locale::utf::utf_traits<char>;
  for (auto next = text.begin(); next != text.end();) {
    const auto point = Utf8::decode(next, text.end());
    if (point < ' ' || !boost::locale::utf::is_valid_codepoint(point)) return false;
  }
  return text.size() <= member_text_bytes;
}

}  // namespace

std::string keys::member(NodeId node) { return members_folder + hex(node); }
std::string keys::version(NodeId node) { return versions_folder + hex(node); }
std::string keys::absent(NodeId node) { return absent_folder + hex(node); }
std::string keys::removed(NodeId node) { return removed_folder + hex(node); }
std::string keys::present(NodeId node) { return present_folder + hex(node); }
std::string keys::shard(ShardId shard) { return fmt::format("{}{:04}", shards_folder, shard); }

std::string encode(const Settings& settings) {
  return versioned({{"replicas", settings.replicas}, {"shards", settings.shards}});
}

std::string encode(const Founding& founding) {
  return versioned({{"id", hex(founding.id)},
                    {"founders", hex(founding.founders)},
                    {"restored_at_ms", founding.restored_at_ms}});
}

std::string encode(const FirstPlacement& placement) {
  json value;
  for (const auto& holders : placement.holders) value["shards"].push_back(hex(holders));
  return versioned(std::move(value));
}

std::string encode(const Member& member) { return versioned(fields(member)); }

std::string encode(const MemberVersion& speaks) { return versioned({{"version", speaks.version}}); }

std::string encode(const Absence& absence) { return versioned({{"name", absence.name}}); }

std::string encode(const History& history) { return versioned(fields(history)); }

std::string encode(const Announcement& announcement) {
  json value = fields(announcement.member);
  value["cluster"] = hex(announcement.cluster);
  value["version"] = announcement.member.version;
  value["history"] = fields(announcement.history);
  if (!announcement.secret_hints.empty()) value["secret_hints"] = announcement.secret_hints;
  if (announcement.slow) value["slow"] = true;
  if (const auto& ahead = announcement.ahead)
    value["ahead"] = {{"shard", ahead->shard}, {"version", ahead->version}};
  return versioned(std::move(value));
}

std::string encode(const Tombstone& tombstone) {
  json value{{"name", tombstone.name}};
  if (tombstone.by_operator) value["by_operator"] = true;
  return versioned(std::move(value));
}

std::string encode(const ShardRecord& record) {
  return versioned({{"version", record.version},
                    {"epoch", record.epoch},
                    {"leader", hex(record.leader)},
                    {"in_sync", hex(record.in_sync)}});
}

Result<void> check(const Settings& settings) {
  if (settings.replicas == 0 || settings.replicas > limits::replicas) {
    return fail(ErrorCode::invalid_request, "--replicas must be from 1 to {}", limits::replicas);
  }
  if (settings.shards == 0 || settings.shards > limits::shards) {
    return fail(ErrorCode::invalid_request, "--shards must be from 1 to {}", limits::shards);
  }
  return {};
}

Result<void> check(const Member& member) {
  if (member.id == 0 || member.name.empty()) {
    return fail(ErrorCode::invalid_request, "a node needs an id and a name");
  }
  for (const auto& [what, text] :
       {std::pair{"name", &member.name}, {"address", &member.address}, {"zone", &member.zone}}) {
    if (is_plain_text(*text)) continue;
    return fail(ErrorCode::invalid_request,
                "a node's {} must be UTF-8 of at most {} bytes, with no control characters", what,
                member_text_bytes);
  }
  return {};
}

void Contents::apply(const KeyValue& change) {
  revision = std::max(revision, change.revision);
  unreadable.erase(change.key);
  marks.apply(change);
  try {
    if (change.key == keys::settings) update(settings, change);
    if (change.key == keys::founding) update(founding, change);
    if (change.key == keys::first_placement) update(first_placement, change);
    if (change.key == keys::history) update(history, change);
    update(members, members_folder, hexadecimal, change);
    update(versions, versions_folder, hexadecimal, change);
    update(absent, absent_folder, hexadecimal, change);
    update(removed, removed_folder, hexadecimal, change);
    update(present, keys::present_folder, hexadecimal, change);
    update(records, shards_folder, decimal, change);
  } catch (const std::exception& error) {
    if (change.deleted) return;
    unreadable[change.key] = make_error(ErrorCode::incompatible, "cannot read the key {} in etcd: {}",
                                        quote(change.key), error.what());
  }
}

Result<void> Contents::readable() const {
  if (unreadable.empty()) return {};
  return fail(unreadable.begin()->second);
}

ProtocolVersion Contents::recorded_version(NodeId node) const {
  const auto found = versions.find(node);
  return found == versions.end() ? oldest_version : found->second.value.version;
}

bool Contents::has_on_record(const Member& member) const {
  const auto found = members.find(member.id);
  return found != members.end() && fields(found->second.value) == fields(member);
}

std::vector<Member> Contents::members_by_name() const {
  std::vector<Member> sorted;
  sorted.reserve(members.size());
  for (const auto& [id, stored] : members) {
    const auto running = present.find(id);
    Member& member = sorted.emplace_back(stored.value);
    member.version = running == present.end() ? recorded_version(id) : running->second.value.member.version;
    member.absent = absent.contains(id);
  }
  std::ranges::stable_sort(sorted, {}, &Member::name);
  return sorted;
}

const Member* Contents::member_named(const std::string& name) const {
  for (const auto& [id, stored] : members) {
    if (stored.value.name == name) return &stored.value;
  }
  return nullptr;
}

Contents contents_of(const TransactionReply& reply) {
  Contents contents{.revision = reply.revision};
  for (const KeyValue& pair : reply.found) contents.apply(pair);
  return contents;
}

}  // namespace bloomery::etcd
