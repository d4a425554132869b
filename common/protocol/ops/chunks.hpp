#pragma once

#include "common/protocol/ops/import.hpp"

// To the home shard. A load is an import whose chunks any router may bring, so the home shard keeps track of
// them, and ends it once it has all (R28). Each call keeps it alive for limits::load_silence.
namespace bloomery::request {

// Fails with filter_not_found.
struct FindLoad {
  std::string name;

  using Reply = response::Load;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }

  Outcome serve(auto& leader) const {
    Response found = status(leader.shard());
    if (const auto* load = std::get_if<Reply>(&found); load != nullptr && load->chunks)
      leader.keep_alive(load->descriptor.id);
    return found;
  }

  [[nodiscard]] Response status(const auto& shard) const {
    const auto entry = shard.catalog().entry(name);
    if (!entry) return no_such_filter(name);
    if (entry->takes_chunks()) return Reply{entry->descriptor, entry->intent->chunks};
    if (entry->in_flux() || entry->is_half_loaded()) return response::Busy{};
    if (entry->visible() == nullptr) return no_such_filter(name);
    return Reply{*entry->visible()};
  }
};

inline Error load_is_over(const std::string& name) {
  return make_error(ErrorCode::invalid_request,
                    "the load of \"{}\" was cancelled or undone; begin again with its first chunk", name);
}

inline Error from_another_dump(const std::string& name) {
  return make_error(ErrorCode::invalid_request,
                    "this chunk is not of the dump that \"{}\" was begun with; if the source was replaced or "
                    "changed its settings meanwhile, delete \"{}\" and copy it again",
                    name, name);
}

// Once the partitions have committed all that a chunk holds.
struct NoteChunk {
  std::string name;
  FilterId filter = 0;
  DumpRange range;
  std::uint64_t dump = 0;  // these two are of our own format
  bool last = false;

  using Reply = response::Load;
  static constexpr Traits traits{leader_only, client_write, idempotent, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return range.first <= range.end; }
  void needs(auto& need) const { need.name(name); }

  Outcome serve(auto& leader) const {
    leader.keep_alive(filter);
    if (Outcome known = precheck(leader.shard())) return known;
    return leader.propose(*this);
  }

  [[nodiscard]] Outcome precheck(const auto& shard) const {
    Response status = FindLoad{name}.status(shard);
    if (std::holds_alternative<response::Busy>(status)) return status;
    const auto* load = std::get_if<Reply>(&status);
    if (load == nullptr || load->descriptor.id != filter) return load_is_over(name);
    if (load->descriptor.dump != 0 && load->descriptor.dump != dump) return from_another_dump(name);
    if (!load->chunks || load->chunks->loaded.has(range)) return status;

    Coverage loaded = load->chunks->loaded;
    loaded.add(range);
    if (loaded.ranges.size() <= limits::load_ranges) return std::nullopt;
    return make_error(ErrorCode::invalid_request,
                      "the chunks of \"{}\" may lie in {} separate ranges at most; fill some gaps first",
                      name, limits::load_ranges);
  }

  Response apply(auto& shard) const {
    if (Outcome known = precheck(shard)) return *std::move(known);
    auto entry = shard.catalog().entry(name).value();
    ChunkLoad& load = entry.intent.value().chunks.value();
    load.loaded.add(range);
    if (last) load.total = range.end;
    entry.descriptor.dump = dump;
    shard.catalog().put(entry);
    if (load.is_whole()) EndImport{name, filter, true}.apply(shard, Ticket{});
    return FindLoad{name}.status(shard);
  }
};

}  // namespace bloomery::request
