#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "cli/migrate/redis/redis_link.hpp"

// Where the source's keys are: its primaries, and the keys of each.
namespace bloomery::migrate {

// As the primaries of a Redis Cluster name themselves. Empty if the server is not part of one.
Result<std::vector<Address>> cluster_primaries(RedisLink& link);

// What a node of a cluster says of itself. A key can leave it only while a slot is open, and the closing of
// that slot changes `slots`, and the `epoch` of the node that has gained it.
struct SlotClaim {
  std::bitset<16384> slots;
  std::string epoch;
  bool has_open_slot = false;

  bool operator==(const SlotClaim&) const = default;
};

// From the text that CLUSTER NODES gives. Takes any bytes.
[[nodiscard]] std::optional<SlotClaim> parse_slot_claim(std::string_view nodes);
Result<SlotClaim> slot_claim(RedisLink& link);

struct SourceKey {
  std::string name;
  Result<std::string> type;  // as TYPE gives it

  [[nodiscard]] bool is_redisbloom() const { return type == "MBbloom--"; }

  // Why it cannot be taken, if it is a filter of another sort.
  [[nodiscard]] std::optional<std::string_view> obstacle() const;
};

// Gives every key that matches and is there throughout, and some of them twice.
class KeyScan {
 public:
  KeyScan(RedisLink& link, std::string match) : link_(link), match_(match.empty() ? "*" : std::move(match)) {}

  [[nodiscard]] bool ended() const { return ended_; }

  // About a thousand at most, and perhaps none.
  Result<std::vector<SourceKey>> next();

 private:
  RedisLink& link_;
  std::string match_;
  std::string cursor_ = "0";
  bool ended_ = false;
};

// Those of the databases after 0 in which a filter matches. It leaves the link in any database.
Result<std::vector<std::uint32_t>> other_databases_with_filters(RedisLink& link, const std::string& match);

}  // namespace bloomery::migrate
