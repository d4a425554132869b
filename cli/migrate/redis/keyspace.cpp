#include "cli/migrate/redis/keyspace.hpp"

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <charconv>

namespace bloomery::migrate {
namespace {

constexpr std::size_t keys_a_scan = 1000;
constexpr std::uint32_t most_databases = 65536;

// Of a server that has refused CLUSTER so. That command may be renamed or forbidden, but no ACL forbids
// HELLO.
bool is_standalone(RedisLink& link, const Reply& refusal) {
  if (refusal.text.ends_with("cluster support disabled")) return true;
  const Reply hello = link.ask({"HELLO", "2"});
  for (std::size_t at = 0; at < hello.items.size(); at += 2) {
    if (hello[at].text == "mode") return hello[at + 1].text == "standalone";
  }
  return refusal.is_error("ERR") && hello.text.starts_with("ERR unknown command");
}

// `range` is "7" or "0-5460".
bool claim_range(std::string_view range, SlotClaim& claim) {
  std::size_t first = 0;
  std::from_chars_result read = std::from_chars(range.begin(), range.end(), first);
  std::size_t last = first;
  if (read.ec == std::errc{} && read.ptr != range.end() && *read.ptr == '-')
    read = std::from_chars(read.ptr + 1, range.end(), last);
  if (read.ec != std::errc{} || read.ptr != range.end() || last >= claim.slots.size()) return false;
  for (; first <= last; ++first) claim.slots.set(first);
  return true;
}

Result<bool> has_filter(RedisLink& link, const std::string& match) {
  for (KeyScan scan{link, match}; !scan.ended();) {
    const Result<std::vector<SourceKey>> keys = scan.next();
    if (!keys) return fail(keys.error());
    for (const SourceKey& key : *keys) {
      if (!key.type) return fail(key.type.error());
      if (key.is_redisbloom() || key.obstacle()) return true;
    }
  }
  return false;
}

}  // namespace

Result<std::vector<Address>> cluster_primaries(RedisLink& link) {
  const Reply ranges = link.ask({"CLUSTER", "SLOTS"});
  std::vector<Address> primaries;
  if ((ranges.is_error("ERR") || ranges.is_error("NOPERM")) && is_standalone(link, ranges)) return primaries;
  if (ranges.kind != Reply::Kind::array) return fail(link.error_for("CLUSTER SLOTS", ranges));
  if (ranges.items.empty())
    return fail(ErrorCode::unavailable, "the source is a cluster that has no slots yet");
  for (const Reply& range : ranges.items) {
    // With no host, it is reached as the node that answered is.
    const std::string& host = range[2][0].text.empty() ? link.server().host : range[2][0].text;
    const std::int64_t port = range[2][1].number;
    const Result<Address> address = parse_address(
        host.find(':') == host.npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port));
    if (!address) return fail(link.error_for("CLUSTER SLOTS", ranges));
    if (std::ranges::count(primaries, *address) == 0) primaries.push_back(*address);
  }
  return primaries;
}

std::optional<SlotClaim> parse_slot_claim(std::string_view nodes) {
  constexpr std::size_t flags_field = 2;
  constexpr std::size_t epoch_field = 6;
  constexpr std::size_t first_slot_field = 8;
  std::vector<std::string> lines;
  boost::split(lines, nodes, [](char letter) { return letter == '\n' || letter == '\r'; });
  for (const std::string& line : lines) {
    std::vector<std::string> fields;
    boost::split(fields, line, [](char letter) { return letter == ' '; });
    if (fields.size() < first_slot_field || !fields[flags_field].starts_with("myself")) continue;
    SlotClaim claim{.epoch = fields[epoch_field]};
    for (const std::string& range : std::span{fields}.subspan(first_slot_field)) {
      if (range.starts_with('[')) {
        claim.has_open_slot = true;
      } else if (!claim_range(range, claim)) {
        return std::nullopt;
      }
    }
    return claim;
  }
  return std::nullopt;
}

Result<SlotClaim> slot_claim(RedisLink& link) {
  const Reply nodes = link.ask({"CLUSTER", "NODES"});
  if (std::optional<SlotClaim> claim = parse_slot_claim(nodes.text)) return *std::move(claim);
  return fail(link.error_for("CLUSTER NODES", nodes));
}

std::optional<std::string_view> SourceKey::obstacle() const {
  if (type == "MBbloomCF") return "it is a cuckoo filter, whose fingerprints Bloomery cannot use";
  if (type == "bloomfltr") return "it is a filter of valkey-bloom, which has no BF.SCANDUMP";
  return std::nullopt;
}

Result<std::vector<SourceKey>> KeyScan::next() {
  Reply page = link_.ask({"SCAN", cursor_, "MATCH", match_, "COUNT", std::to_string(keys_a_scan)});
  if (page[0].kind != Reply::Kind::text || page[1].kind != Reply::Kind::array)
    return fail(link_.error_for("SCAN", page));
  cursor_ = page[0].text;
  ended_ = cursor_ == "0";
  std::vector<Reply>& names = page.items[1].items;
  for (const Reply& name : names) link_.queue({"TYPE", name.text});
  std::vector<SourceKey> keys;
  for (Reply& name : names) {
    const Reply type = link_.receive();
    keys.push_back({std::move(name.text), type.text});
    if (type.kind != Reply::Kind::text) keys.back().type = fail(link_.error_for("TYPE", type));
  }
  if (const std::optional<Error>& failure = link_.failure()) return fail(*failure);
  return keys;
}

Result<std::vector<std::uint32_t>> other_databases_with_filters(RedisLink& link, const std::string& match) {
  std::vector<std::uint32_t> found;
  for (std::uint32_t database = 1; database < most_databases; ++database) {
    const Reply selected = link.select(database);
    if (selected.is_error("ERR")) break;
    if (selected.is_error()) return fail(link.error_for("SELECT", selected));
    const Result<bool> has = has_filter(link, match);
    if (!has) return fail(has.error());
    if (*has) found.push_back(database);
  }
  return found;
}

}  // namespace bloomery::migrate
