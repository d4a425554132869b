#include "common/cluster/placement.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string_view>

#include "common/base/invariant.hpp"

namespace bloomery {
namespace {

using Nodes = std::vector<const Member*>;      // by name
using NodeIndexes = std::vector<std::size_t>;  // positions in Nodes

enum class Standing : std::uint8_t { active, draining, absent };

Standing standing_of(const Member& member) {
  if (member.absent) return Standing::absent;
  return member.draining ? Standing::draining : Standing::active;
}

// A node that could hold a shard, with its rendezvous hash.
struct Candidate {
  std::uint64_t score = 0;
  ShardId shard = 0;
  std::size_t node = 0;
};

Candidate candidate_for(const Nodes& nodes, ShardId shard, std::size_t node) {
  const std::string& name = nodes[node]->name;
  return {XXH3_64bits_withSeed(name.data(), name.size(), shard), shard, node};
}

// Gives each shard `replicas` of its candidates, the highest scores first, under a cap on each node's load.
class CappedAssignment {
 public:
  CappedAssignment(const Nodes& nodes, std::uint32_t shards, std::size_t replicas,
                   std::vector<Candidate> candidates)
      : replicas_(replicas),
        candidates_(std::move(candidates)),
        ranked_nodes_(shards),
        holders_(shards),
        held_(nodes.size()) {
    std::ranges::stable_sort(candidates_, std::greater{}, &Candidate::score);
    for (const Candidate& candidate : candidates_) ranked_nodes_[candidate.shard].push_back(candidate.node);
    group_by_zone(nodes);
  }

  // The cap rises only when nothing more fits under it.
  std::vector<NodeIndexes> run(std::size_t first_cap) && {
    for (cap_ = first_cap; !candidates_.empty(); ++cap_) {
      INVARIANT(cap_ <= std::max(first_cap, holders_.size()));
      for (const Candidate& candidate : candidates_) {
        if (!full(candidate.shard) && has_room(candidate.node) && fits(candidate.shard, candidate.node))
          assign(candidate.shard, candidate.node);
      }
      fill_by_moving_others();
      std::erase_if(candidates_, [this](const Candidate& candidate) { return full(candidate.shard); });
    }
    return std::move(holders_);
  }

 private:
  // `shard` gets a replica on a node, and loses the one on `from`.
  struct Move {
    ShardId shard = 0;
    std::optional<std::size_t> from;
  };

  struct Search {
    std::vector<std::optional<Move>> move_to;  // for each node
    std::vector<bool> moved;                   // for each shard
  };

  void group_by_zone(const Nodes& nodes) {
    std::map<std::string_view, std::size_t> first_in_zone;
    std::vector<std::size_t> sizes(nodes.size());
    for (std::size_t node = 0; node < nodes.size(); ++node) {
      const std::string& zone = nodes[node]->zone;
      zone_of_.push_back(zone.empty() ? node : first_in_zone.try_emplace(zone, node).first->second);
      ++sizes[zone_of_.back()];
    }
    for (std::size_t room = 0; room < replicas_; ++replicas_per_zone_) {
      for (const std::size_t size : sizes) room += size > replicas_per_zone_ ? 1 : 0;
    }
  }

  [[nodiscard]] bool full(ShardId shard) const { return holders_[shard].size() == replicas_; }
  [[nodiscard]] bool has_room(std::size_t node) const { return held_[node].size() < cap_; }

  [[nodiscard]] bool fits(ShardId shard, std::size_t node, std::optional<std::size_t> leaving = {}) const {
    std::size_t neighbours = 0;
    for (const std::size_t holder : holders_[shard]) {
      if (holder == node) return false;
      if (holder != leaving && zone_of_[holder] == zone_of_[node]) ++neighbours;
    }
    return neighbours < replicas_per_zone_;
  }

  void assign(ShardId shard, std::size_t node) {
    holders_[shard].push_back(node);
    held_[node].push_back(shard);
  }

  void fill_by_moving_others() {
    const Search fresh{std::vector<std::optional<Move>>(held_.size()), std::vector<bool>(holders_.size())};
    // What a failed search visited leads to no node with room, so the next one need not look there.
    Search search = fresh;
    for (ShardId shard = 0; shard < holders_.size(); ++shard) {
      while (!full(shard) && make_room(shard, search)) search = fresh;
    }
  }

  // Places `shard` by the shortest chain of moves that ends on a node with room.
  bool make_room(ShardId shard, Search& search) {
    std::vector<Move> moves{{.shard = shard}};
    search.moved[shard] = true;
    for (std::size_t next = 0; next < moves.size(); ++next) {
      const Move move = moves[next];
      for (const std::size_t node : ranked_nodes_[move.shard]) {
        if (search.move_to[node] || !fits(move.shard, node, move.from)) continue;
        search.move_to[node] = move;
        if (has_room(node)) {
          apply_chain(node, search);
          return true;
        }
        for (auto other = held_[node].rbegin(); other != held_[node].rend(); ++other) {
          if (!search.moved[*other]) moves.push_back({*other, node});
          search.moved[*other] = true;
        }
      }
    }
    return false;
  }

  void apply_chain(std::size_t last, const Search& search) {
    for (std::optional<std::size_t> node = last; node;) {
      const Move move = search.move_to[*node].value_or(Move{});
      assign(move.shard, *node);
      if (move.from) {
        std::erase(holders_[move.shard], *move.from);
        std::erase(held_[*move.from], move.shard);
      }
      node = move.from;
    }
  }

  std::size_t replicas_;
  std::size_t replicas_per_zone_ = 0;
  std::size_t cap_ = 0;
  std::vector<Candidate> candidates_;  // of the shards that are not full, best first
  std::vector<std::size_t> zone_of_;
  std::vector<NodeIndexes> ranked_nodes_;
  std::vector<NodeIndexes> holders_;
  std::vector<std::vector<ShardId>> held_;
};

std::vector<NodeIndexes> choose_holders(const Nodes& nodes, std::uint32_t shards, std::size_t replicas) {
  std::vector<Candidate> candidates;
  for (ShardId shard = 0; shard < shards; ++shard) {
    for (std::size_t node = 0; node < nodes.size(); ++node)
      candidates.push_back(candidate_for(nodes, shard, node));
  }
  // Some slack over the mean keeps most shards where they are when a node joins.
  const std::size_t cap = shards * replicas * 115 / (nodes.size() * 100);
  return CappedAssignment{nodes, shards, replicas, std::move(candidates)}.run(cap);
}

// Leaderships get no slack: moving one copies nothing.
void put_leaders_first(const Nodes& nodes, std::vector<NodeIndexes>& holders) {
  const auto shards = static_cast<std::uint32_t>(holders.size());
  std::vector<Candidate> candidates;
  for (ShardId shard = 0; shard < shards; ++shard) {
    for (const std::size_t node : holders[shard]) candidates.push_back(candidate_for(nodes, shard, node));
  }
  const std::vector<NodeIndexes> leaders =
      CappedAssignment{nodes, shards, 1, std::move(candidates)}.run(shards / nodes.size());
  for (ShardId shard = 0; shard < shards; ++shard) {
    std::iter_swap(holders[shard].begin(), std::ranges::find(holders[shard], leaders[shard].front()));
  }
}

}  // namespace

Placement place(const std::vector<Member>& members, std::uint32_t shards, std::uint32_t replicas) {
  Placement placement(shards);
  std::size_t vacant = replicas;
  for (const Standing standing : {Standing::active, Standing::draining, Standing::absent}) {
    Nodes nodes;
    for (const Member& member : members) {
      if (standing_of(member) == standing) nodes.push_back(&member);
    }
    std::ranges::sort(nodes, {}, &Member::name);
    const std::size_t copies = std::min(vacant, nodes.size());
    if (copies == 0) continue;
    vacant -= copies;

    std::vector<NodeIndexes> holders = choose_holders(nodes, shards, copies);
    put_leaders_first(nodes, holders);
    for (ShardId shard = 0; shard < shards; ++shard) {
      for (const std::size_t node : holders[shard]) placement[shard].push_back(nodes[node]->id);
    }
  }
  return placement;
}

std::vector<ShardRecord> founding_records(const Placement& placement) {
  std::vector<ShardRecord> records;
  records.reserve(placement.size());
  for (const std::vector<NodeId>& holders : placement) {
    INVARIANT(!holders.empty());
    records.push_back({.leader = holders.front(), .in_sync = holders});
    std::ranges::sort(records.back().in_sync);
  }
  return records;
}

}  // namespace bloomery
