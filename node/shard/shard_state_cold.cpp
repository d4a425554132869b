// Which filters, names and replies an entry or a request touches.
#include "node/shard/payload.hpp"
#include "node/shard/shard_state.hpp"

namespace bloomery::node {
namespace {

template <class T, class... Kinds>
concept OneOf = (std::is_same_v<T, Kinds> || ...);

// No case is a catch-all, so a new command or request does not compile until it is listed.
class Toucher {
 public:
  Toucher(ShardState& state, CacheKeys& missing) : state_(state), missing_(missing) {}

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
    if (!state_.partitions().touch(filter)) missing_.emplace_back(filter);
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
  CacheKeys& missing_;
};

// The cold replies in which an earlier attempt at this write may be. Its filter must be known.
void find_cold_replies(ShardState& state, const Entry& entry, CacheKeys& missing) {
  std::optional<Attempt> attempt;
  const auto look = [&](const Ticket& ticket, std::span<const filter::KeyHash> hashes, PartitionId id) {
    const Partition* partition = state.partitions().find(id);
    if (partition == nullptr || !partition->has_replies() || partition->position >= entry.position.index)
      return;
    if (!attempt) attempt = state.partitions().replies().attempt(ticket, hashes, entry.time, entry.version);
    attempt->partition = id;
    state.partitions().replies().lacks(partition->paged_replies(), *attempt, missing);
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

CacheKeys ShardState::lacks(const Entry& entry) {
  CacheKeys missing;
  std::visit(Toucher{*this, missing}, command_of(entry));
  if (missing.empty()) find_cold_replies(*this, entry, missing);
  return missing;
}

CacheKeys ShardState::lacks(const Request& request) {
  CacheKeys missing;
  std::visit(Toucher{*this, missing}, request);
  return missing;
}

}  // namespace bloomery::node
