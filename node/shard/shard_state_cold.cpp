// Which subjects an entry or a request touches, and how they leave memory and come back.
#include <algorithm>
#include <limits>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/overloaded.hpp"
#include "node/shard/payload.hpp"
#include "node/shard/shard_state.hpp"

namespace bloomery::node {
namespace {

bool has_any(const std::set<PartitionId>& partitions, FilterId filter) {
  const auto first = partitions.lower_bound({filter, 0});
  return first != partitions.end() && first->filter == filter;
}

template <class T, class... Kinds>
concept OneOf = (std::is_same_v<T, Kinds> || ...);

// No case is a catch-all, so a new command or request does not compile until it is listed.
class Toucher {
 public:
  Toucher(ShardState& state, Subjects& missing) : state_(state), missing_(missing) {}

  template <OneOf<command::Pass, request::Digest, request::Ping, request::Inspect, request::List,
                  request::Scan, request::Census, request::TakeLead, command::AcceptLoss, request::CloseLoss>
                T>
  void operator()(const T& /*touches_nothing*/) {}

  template <OneOf<command::Conclude, request::ClaimName, request::ReleaseName, request::Lookup, request::Drop,
                  request::KeepImporting, request::EndImport, request::Replace, request::SetExpiry,
                  request::MarkLost>
                T>
  void operator()(const T& named) {
    touch(named.name);
  }

  template <OneOf<request::LoadPiece, request::RaiseGeneration, request::Measure, request::ReadPiece> T>
  void operator()(const T& aimed) {
    touch(aimed.filter.id);
  }

  template <OneOf<command::Unite, request::GaugePiece, request::UnitePiece> T>
  void operator()(const T& merge) {
    touch(merge.load.filter.id);
  }

  template <OneOf<command::Add, command::Remove> T>
  void operator()(const T& batch) {
    touch(batch.keys->filter.id);
  }

  template <OneOf<request::Check, request::Add, request::Remove> T>
  void operator()(const T& batch) {
    touch(batch.keys.filter.id);
  }

  template <OneOf<request::Create, request::BeginImport> T>
  void operator()(const T& create) {
    touch(create.descriptor.name);
  }

  template <OneOf<command::BeginImport, command::EndImport> T>
  void operator()(const T& step) {
    (*this)(step.import);
  }

  void operator()(const command::Replace& replace) { touch(replace.target.name); }
  void operator()(const request::MakePartitions& make) { touch(make.descriptor.id); }
  void operator()(const request::RemovePartitions& remove) { touch(remove.filter); }
  void operator()(const command::Drop& drop) { touch_doomed(drop.target.name); }
  void operator()(const command::Expire& expire) { touch_doomed(expire.name); }

  void operator()(const command::SetExpiry& set) {
    if (set.target.change.at && set.target.left <= Duration{}) return touch_doomed(set.target.name);
    touch(set.target.name);
  }
  void operator()(const command::Create& create) {
    touch(create.descriptor.name);
    touch(create.descriptor.id);
  }
  void operator()(const command::Grow& grow) {
    for (const command::NewLayers& growth : grow.growths) touch(growth.partition.filter);
  }
  void operator()(const command::Rotate& rotate) {
    for (const PartitionId id : rotate.partitions) touch(id.filter);
  }

 private:
  void touch(FilterId filter) {
    if (!state_.touch(filter)) missing_.emplace_back(filter);
  }
  void touch(const std::string& name) {
    if (!state_.catalog().touch(name)) missing_.emplace_back(name);
  }
  void touch_doomed(const std::string& name) {
    touch(name);
    if (!state_.catalog().knows(name)) return;
    const std::optional<Descriptor> filter = state_.catalog().find(name);
    if (filter && filter->goal.partitions == 1) touch(filter->id);
  }

  ShardState& state_;
  Subjects& missing_;
};

// The cold replies in which an earlier attempt at this write may be. Its filter must be known.
void find_cold_replies(ShardState& state, const Entry& entry, Subjects& missing) {
  std::optional<Attempt> attempt;
  const auto look = [&](const Ticket& ticket, std::span<const filter::KeyHash> hashes, PartitionId id) {
    const Partition* partition = state.find(id);
    if (partition == nullptr || !partition->has_replies() || partition->position >= entry.position.index)
      return;
    if (!attempt) attempt = state.replies().attempt(ticket, hashes, entry.time, entry.version);
    attempt->partition = id;
    state.replies().lacks(partition->paged_replies(), *attempt, missing);
  };
  const auto look_for_keys = [&look](const auto& write) {
    for (const PartitionSlice& slice : write.keys->slices) {
      look(write.ticket, write.keys->hashes, {write.keys->filter.id, slice.partition});
    }
  };
  if (const auto* add = std::get_if<command::Add>(&command_of(entry))) look_for_keys(*add);
  if (const auto* remove = std::get_if<command::Remove>(&command_of(entry))) look_for_keys(*remove);
  if (const auto* unite = std::get_if<command::Unite>(&command_of(entry))) {
    look(unite->ticket, {}, {unite->load.filter.id, unite->load.piece.partition});
  }
}

}  // namespace

Subjects ShardState::lacks(const Entry& entry) {
  Subjects missing;
  std::visit(Toucher{*this, missing}, command_of(entry));
  if (missing.empty()) find_cold_replies(*this, entry, missing);
  return missing;
}

Subjects ShardState::lacks(const Request& request) {
  Subjects missing;
  std::visit(Toucher{*this, missing}, request);
  return missing;
}

bool ShardState::knows(const Subject& subject) const {
  if (const auto* name = std::get_if<std::string>(&subject)) return catalog().knows(*name);
  if (const auto* cold = std::get_if<ColdReply>(&subject)) {
    const auto found = contents_.partitions.find(cold->partition);
    return found == contents_.partitions.end() || replies_.knows(found->second.paged_replies(), *cold);
  }
  const FilterId filter = std::get<FilterId>(subject);
  if (contents_.cold.partitions == 0 || removed_.contains(filter) || absent_.contains(filter)) return true;
  const auto first = contents_.partitions.lower_bound({filter, 0});
  return first != contents_.partitions.end() && first->first.filter == filter;
}

bool ShardState::touch(FilterId filter) {
  const auto first = contents_.partitions.lower_bound({filter, 0});
  if (first != contents_.partitions.end() && first->first.filter == filter) {
    first->second.used_at = now_;
    return true;
  }
  if (const auto absent = absent_.find(filter); absent != absent_.end()) absent->second = now_;
  return knows(filter);
}

void ShardState::on_tick(Instant now) {
  now_ = now;
  catalog().on_tick(now);
  replies_.on_tick(now);
  std::erase_if(absent_, [now](const auto& filter) { return now - filter.second > absence_memory; });
}

void ShardState::on_saved() {
  catalog().on_saved();
  tend_replies([this](PartitionId /*id*/, Partition& partition) {
    partition.change_replies(
        [this](PagedReplies& replies) { replies.release_stored_pages(replies_.index()); });
  });
  std::erase_if(removed_, [this](FilterId filter) { return !has_any(changes_.removed, filter); });
  std::erase_if(notes_of_removed_, [](const auto& note) { return !note.second; });
}

void ShardState::admit(const std::string& name, const std::optional<CatalogEntry>& stored) {
  if (stored && stored->descriptor.expiry) contents_.schedule.erase({stored->descriptor.expiry->due(), name});
  catalog().admit(name, stored);
  recharge();
}

void ShardState::admit(FilterId filter, std::map<PartitionId, Partition> stored, const PartitionSums& sums) {
  INVARIANT(!knows(filter));
  if (stored.empty()) absent_[filter] = now_;
  contents_.cold -= sums;
  for (auto& [id, partition] : stored) {
    partition.used_at = now_;
    if (partition.rotation_due()) contents_.schedule.erase({*partition.rotation_due(), filter});
    enter(id, partition);
  }
  contents_.partitions.merge(stored);
  recharge();
}

void ShardState::withdraw(FilterId filter, const PartitionSums& sums) {
  auto next = contents_.partitions.lower_bound({filter, 0});
  if (next == contents_.partitions.end() || next->first.filter != filter) return;
  contents_.cold += sums;
  while (next != contents_.partitions.end() && next->first.filter == filter) {
    const auto& [id, partition] = *next;
    INVARIANT(!partition.changed && partition.is_stand_in());
    if (partition.rotation_due()) contents_.schedule.add({*partition.rotation_due(), filter});
    leave(id, partition);
    next = contents_.partitions.erase(next);
  }
  recharge();
}

void ShardState::evict(const Subject& subject) {
  if (const auto* name = std::get_if<std::string>(&subject)) {
    const CatalogEntry listing = catalog().evict(*name);
    if (listing.descriptor.expiry) contents_.schedule.add({listing.descriptor.expiry->due(), *name});
    return recharge();
  }
  const FilterId filter = std::get<FilterId>(subject);
  INVARIANT(!removed_.contains(filter));
  auto next = contents_.partitions.lower_bound({filter, 0});
  while (next != contents_.partitions.end() && next->first.filter == filter) {
    const auto& [id, partition] = *next;
    INVARIANT(!partition.changed && !partition.is_stand_in());
    contents_.cold += PartitionSums::of(id, partition.bloom.layers(), partition.bloom.digest());
    if (partition.rotation_due()) contents_.schedule.add({*partition.rotation_due(), filter});
    leave(id, partition);
    next = contents_.partitions.erase(next);
  }
  recharge();
}

void ShardState::extend_schedule(const Schedule& later) {
  contents_.schedule.extend(later, [this](const Subject& subject) { return !knows(subject); });
}

std::vector<Resident> ShardState::sample(std::size_t count) {
  std::vector<Resident> sample;
  const auto& partitions = contents_.partitions;
  auto next = partitions.upper_bound({sampled_filter_, std::numeric_limits<std::uint32_t>::max()});
  for (std::size_t seen = 0; sample.size() < count && seen < partitions.size();) {
    if (next == partitions.end()) next = partitions.begin();
    const FilterId filter = sampled_filter_ = next->first.filter;
    Resident& resident = sample.emplace_back();
    resident.subject = filter;
    resident.used_at = next->second.used_at;
    resident.changed = removed_.contains(filter);
    for (; next != partitions.end() && next->first.filter == filter; ++next, ++seen) {
      resident.bytes += next->second.footprint();
      resident.borrowed =
          resident.borrowed || (borrowed_bytes() > 0 && next->second.bloom.borrowed_bytes() > 0);
      resident.changed = resident.changed || next->second.changed;
    }
  }
  catalog().sample(count, sample);
  return sample;
}

}  // namespace bloomery::node
