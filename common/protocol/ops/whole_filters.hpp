#pragma once

#include <algorithm>
#include <vector>

#include "common/protocol/catalog_write.hpp"
#include "common/protocol/ops/pieces.hpp"

// Many small filters, each of one partition, on their way out of their shard or into it in one call. They
// need version 2.
namespace bloomery {

struct WholeFilter {
  Descriptor descriptor;  // the home shard picks the id
  std::vector<filter::Piece> pieces;

  [[nodiscard]] bool valid() const {
    const auto fits = [](const filter::Piece& piece) { return piece.valid() && piece.partition == 0; };
    return descriptor.valid() && descriptor.goal.partitions == 1 && descriptor.splits.empty() &&
           !descriptor.rebuild && std::ranges::all_of(pieces, fits);
  }

  [[nodiscard]] std::uint64_t weight() const {
    std::uint64_t bytes = sizeof descriptor + descriptor.name.size();
    for (const filter::Piece& piece : pieces) bytes += weight_of(piece);
    return bytes;
  }

  // What its layers take in memory.
  [[nodiscard]] std::uint64_t bytes() const {
    std::uint64_t most = descriptor.first_layer.partition_bytes();
    for (const filter::Piece& piece : pieces) {
      std::uint64_t layers = 0;
      for (const filter::LayerState& layer : piece.layers) layers += layer.geometry.bytes();
      most = std::max(most, layers);
    }
    return most;
  }
};

namespace request {

// Reads each filter at one moment. One that is large, gone or dividing is left to an export of its own.
struct ExportFilters {
  std::vector<FilterRef> filters;
  std::uint64_t enough_bytes = 0;  // it stops once it has read this much, but never before the first

  using Reply = response::ExportedFilters;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return !filters.empty(); }
  void needs(auto& need) const {
    for (const FilterRef& filter : filters) need.filter(filter.id, Use::scan);
  }

  Outcome serve(auto& leader) const {
    Reply read;
    std::uint64_t bytes = 0;
    for (const FilterRef& filter : filters) {
      Reply::Contents& contents = read.filters.emplace_back();
      const auto* held = leader.shard().partitions().find(filter, 0);
      if (held == nullptr || !held->has_bits() || held->handover() != Handover{} ||
          held->state->bytes() > limits::small_filter_bytes)
        continue;
      contents.found = true;
      contents.last_add_at = held->last_add.shown();
      for (std::optional<filter::PageId> next = filter::PageId{}; next;) {
        auto cut = std::get<filter::Cut>(ReadPiece{filter, 0, *next, piece_pages}.serve(leader).value());
        bytes += weight_of(cut.piece);
        contents.pieces.push_back(std::move(cut.piece));
        next = cut.next;
      }
      leader.note_scanned(filter.id);
      if (bytes >= enough_bytes) break;
    }
    return read;
  }

  static constexpr std::uint32_t piece_pages = 16;
};

// To the home shard of all the names. One entry makes the filters, so none is ever seen half loaded.
struct ImportFilters {
  std::vector<WholeFilter> filters;
  bool overwrite = false;

  using Reply = response::ImportedFilters;
  static constexpr Traits traits{leader_only, client_write, ticketed, with_pages, refused_in_loss};

  [[nodiscard]] bool valid() const {
    return !filters.empty() && std::ranges::all_of(filters, &WholeFilter::valid);
  }

  [[nodiscard]] std::uint64_t weight() const {
    std::uint64_t bytes = 0;
    for (const WholeFilter& filter : filters) bytes += filter.weight();
    return bytes;
  }

  void needs(auto& need) const {
    for (const WholeFilter& filter : filters) {
      overwrite ? need.name_to_drop(filter.descriptor.name) : need.name(filter.descriptor.name);
      if (filter.descriptor.id != 0) need.filter(filter.descriptor.id, Use::layers);
    }
  }

  Outcome serve(auto& leader) const {
    if (Outcome known = precheck(leader.shard(), leader.ticket(), leader.now())) return known;
    Reply refused;
    std::uint64_t bytes = 0;
    for (const WholeFilter& filter : filters) {
      if (const std::optional<Reply::Fate> fate = obstacle(leader.shard(), filter.descriptor.name)) {
        refused.fates.push_back(*fate);
        refused.ids.push_back(0);
      } else {
        // A table's pages tell of counts that its layer does not.
        bytes += leader.shard().catalog().entry_bytes +
                 leader.shard().partitions().bytes_of_new(filter.descriptor.first_layer) +
                 (filter.bytes() - filter.descriptor.first_layer.partition_bytes()) + filter.weight();
      }
    }
    if (refused.fates.size() == filters.size()) return refused;
    CatalogWrite<ImportFilters> write{leader.ticket(), *this};
    for (WholeFilter& filter : write.request.filters) leader.place(filter.descriptor);
    const Descriptor first = write.request.filters.front().descriptor;
    return leader.propose(std::move(write), bytes, first);
  }

  [[nodiscard]] static Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) {
    return shard.catalog_replies().recall(ticket, now);
  }

  [[nodiscard]] std::optional<Reply::Fate> obstacle(const auto& shard, const std::string& name) const {
    const auto entry = shard.catalog().entry(name);
    if (!entry) return std::nullopt;
    if (entry->intent) return Reply::Fate::apart;
    if (!overwrite) return Reply::Fate::exists;
    if (!entry->descriptor.lies_only_in(shard.shard()) || entry->descriptor.rebuild)
      return Reply::Fate::apart;
    return std::nullopt;
  }

  Response apply(auto& shard, const Ticket& /*ticket*/) const {
    Reply all;
    for (const WholeFilter& whole : filters) {
      const Reply::Fate fate = put(shard, whole);
      all.fates.push_back(fate);
      all.ids.push_back(fate == Reply::Fate::made ? whole.descriptor.id : 0);
    }
    all.created_at = dated({}, shard).created_at;
    return all;
  }

  Reply::Fate put(auto& shard, const WholeFilter& whole) const {
    if (const std::optional<Reply::Fate> fate = obstacle(shard, whole.descriptor.name)) return *fate;
    Descriptor filter = arrived(dated(whole.descriptor, shard), shard.time());
    if (!shard.partitions().make_loaded(filter, whole.pieces, shard.time(), shard.applied().index))
      return Reply::Fate::apart;
    shard.partitions().count_loaded(whole.weight());
    if (const std::optional<Descriptor> outgoing = shard.catalog().find(filter.name))
      shard.partitions().remove(outgoing->id);
    shard.catalog().put({std::move(filter)});
    return Reply::Fate::made;
  }
};

}  // namespace request
}  // namespace bloomery
