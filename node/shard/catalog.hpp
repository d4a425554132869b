#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "node/shard/entry.hpp"
#include "node/shard/reply_memory.hpp"

namespace bloomery::node {

// A create or a drop that other shards must still carry out.
struct Intent {
  LogIndex index = 0;  // of the entry that made it
  bool removing = false;
  Ticket ticket;
  std::optional<Error> failure;  // of the create that this removal undoes
};

// A name in use. Its filter is visible while there is no intent.
struct Listing {
  Descriptor descriptor;
  std::optional<Intent> intent;
};

// The filters whose home is this shard.
class Catalog {
 public:
  using Listings = std::map<std::string, Listing>;

  Catalog() = default;
  Catalog(Listings listings, ReplyMemory replies);

  // Null unless the filter is visible.
  [[nodiscard]] const Descriptor* find(const std::string& name) const;
  [[nodiscard]] std::vector<Descriptor> list(const request::List& page) const;

  // What a create or a drop would answer at `now`, if it would change no filter.
  [[nodiscard]] std::optional<Response> foresee(const command::Create& create, ShardTime now) const;
  [[nodiscard]] std::optional<Response> foresee(const command::Drop& drop, ShardTime now) const;

  // For those that foresee() let through. Each answers Busy if it leaves an intent.
  Response create(const command::Create& create, LogIndex index);
  Response drop(const command::Drop& drop, LogIndex index);
  void conclude(const command::Conclude& outcome, LogIndex index);

  void remember(const Ticket& ticket, const Response& response);
  void sweep(ShardTime now) { replies_.sweep(now); }

  [[nodiscard]] const Listings& listings() const { return listings_; }
  [[nodiscard]] const std::set<std::string>& unfinished() const { return unfinished_; }
  [[nodiscard]] const ReplyMemory& replies() const { return replies_; }
  [[nodiscard]] std::uint64_t bytes() const { return listings_.size() * listing_bytes + replies_.bytes(); }

  // The names that were listed, changed or erased since this was last called.
  [[nodiscard]] std::set<std::string> take_changed();

  static constexpr std::uint64_t listing_bytes = 512;

 private:
  [[nodiscard]] std::optional<Response> foresee(const Ticket& ticket, const std::string& name,
                                                ShardTime now) const;
  void put(Listing listing);
  void erase(const std::string& name);

  Listings listings_;
  ReplyMemory replies_;
  std::set<std::string> unfinished_;
  std::set<std::string> changed_;
};

}  // namespace bloomery::node
