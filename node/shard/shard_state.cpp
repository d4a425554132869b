#include "node/shard/shard_state.hpp"

#include <algorithm>
#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::node {
namespace {

constexpr ShardTime sweep_period = 250ms;

// The `need` of an entry's command.
struct EntryNeeds {
  ShardState& state;
  const Entry& entry;
  CacheKeys missing;
  std::optional<Attempt> attempt;

  void name(const std::string& name) {
    if (!state.catalog().touch(name)) missing.emplace_back(name);
  }
  void name_to_drop(const std::string& dropped) {
    name(dropped);
    if (!state.catalog().knows(dropped)) return;
    const std::optional<Descriptor> found = state.catalog().find(dropped);
    if (found && found->goal.partitions == 1 && found->splits.empty()) filter(found->id, Use::drop);
  }
  void filter(FilterId id, Use /*use*/) {
    if (!state.partitions().touch(id)) missing.emplace_back(id);
  }
  void earlier_reply(const Ticket& ticket, Hashes hashes, PartitionId id) {
    const Partition* partition = state.partitions().knows(id.filter) ? state.partitions().find(id) : nullptr;
    if (partition == nullptr || !partition->has_replies() || partition->position >= entry.position.index)
      return;
    if (!attempt || attempt->ticket.id != ticket.id)
      attempt = state.partitions().replies().attempt(ticket, hashes, entry.time, entry.version);
    attempt->partition = id;
    state.partitions().replies().lacks(partition->paged_replies(), *attempt, missing);
  }
};

// The `need` of a command that is still to come.
struct Touch {
  ShardState& state;

  void name(const std::string& name) const { static_cast<void>(state.catalog().touch(name)); }
  void name_to_drop(const std::string& dropped) const { name(dropped); }
  void filter(FilterId id, Use /*use*/) const { static_cast<void>(state.partitions().touch(id)); }
  static void earlier_reply(const Ticket& /*ticket*/, Hashes /*hashes*/, PartitionId /*id*/) {}
};

}  // namespace

ShardState::ShardState(ShardId shard, std::uint32_t shards, MemoryBudget& budget, Contents contents)
    : shard_(shard),
      applied_(contents.applied),
      time_(contents.time),
      history_(std::move(contents.history)),
      fences_(std::move(contents.fences)),
      partitions_(shard, shards, budget, contents.cold_partitions),
      catalog_(budget, std::move(contents.entries), contents.cold_entries),
      catalog_replies_(std::move(contents.catalog_replies)),
      replies_charge_(budget),
      schedule_(std::move(contents.schedule)),
      records_(std::move(contents.records)) {
  replies_charge_.set(catalog_replies_.bytes());
}

Response ShardState::apply(const Entry& entry) {
  INVARIANT(entry.position.index == applied_.index + 1 && entry.time >= time_);
  applied_ = entry.position;
  time_ = entry.time;
  version_ = entry.version;
  wall_time_ = entry.wall_time;
  history_.include(entry);
  if (time_ >= swept_at_ + sweep_period) {
    swept_at_ = time_;
    catalog_replies_.sweep(time_);
    partitions_.sweep(time_);
  }
  Response response =
      std::visit([this](const auto& command) { return command.apply(*this); }, command_of(entry));
  replies_charge_.set(catalog_replies_.bytes());
  return response;
}

CacheKeys ShardState::lacks(const Entry& entry) {
  EntryNeeds need{*this, entry};
  std::visit([&need](const auto& command) { command.needs(need); }, command_of(entry));
  return std::move(need.missing);
}

void ShardState::touch(const Command& command) {
  const Touch need{*this};
  std::visit([&need](const auto& each) { each.needs(need); }, command);
}

std::uint64_t ShardState::bytes() const {
  return partitions_.usage().bytes() + catalog_.bytes() + catalog_replies_.bytes();
}

std::uint64_t ShardState::bytes_with_cold() const {
  return bytes() + partitions_.usage().borrowed_bytes() + partitions_.cold().bytes;
}

bool ShardState::prepare_digest(std::uint64_t max_bytes) {
  return applied_.index < no_digest_through_ || partitions_.prepare_digest(max_bytes);
}

response::Digested ShardState::record_digest() {
  if (applied_.index <= no_digest_through_) return {};
  const std::uint64_t records = RecordTable{records_.all()}.digest();
  return last_digest_ = {applied_.index, catalog_.digest() + partitions_.take_digest() + records};
}

bool ShardState::needs_sweeps() const {
  return !partitions_.usage().swept().empty() || catalog_replies_.bytes() > 0;
}

bool ShardState::knows(const CacheKey& key) const {
  if (const auto* filter = std::get_if<FilterId>(&key)) return partitions_.knows(*filter);
  if (const auto* name = std::get_if<std::string>(&key)) return catalog_.knows(*name);
  const auto& cold = std::get<ColdReply>(key);
  const auto found = partitions_.resident().find(cold.partition);
  return found == partitions_.resident().end() ||
         partitions_.replies().knows(found->second.paged_replies(), cold);
}

std::vector<EvictionCandidate> ShardState::sample(std::size_t count) {
  std::vector<EvictionCandidate> sample = partitions_.sample(count);
  std::ranges::move(catalog_.sample(count), std::back_inserter(sample));
  return sample;
}

void ShardState::on_saved() {
  catalog_.on_saved();
  partitions_.on_saved();
}

}  // namespace bloomery::node
