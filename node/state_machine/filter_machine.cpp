#include "node/state_machine/filter_machine.hpp"

#include <utility>

#include "common/base/invariant.hpp"
#include "node/shard/payload.hpp"
#include "node/state_machine/backlog.hpp"

namespace bloomery::node {
namespace {

// A huge page can take milliseconds to fault in, and a check takes several turns from its socket and back.
constexpr unsigned turns_between_faults = 8;

// A partition that the command adds to, and whose memory is better faulted in first. Null if there is none.
filter::PartitionState* needs_faults(PartitionTable& partitions, const Command& command) {
  const auto* add = std::get_if<command::Add>(&command);
  if (add == nullptr) return nullptr;
  for (const PartitionSlice& slice : add->keys->slices) {
    Partition* partition = partitions.find({add->keys->filter.id, slice.partition});
    if (partition != nullptr && partition->state->needs_faults(slice.keys)) return &*partition->state;
  }
  return nullptr;
}

// Not a drop, though it may free the memory of claims or replies.
bool is_routine_write(const Command& command) {
  return std::holds_alternative<command::Add>(command) || std::holds_alternative<command::AddMany>(command) ||
         std::holds_alternative<command::Claim>(command) || std::holds_alternative<command::Release>(command);
}

}  // namespace

class FilterMachine::Loader final : public SnapshotLoader {
 public:
  explicit Loader(FilterMachine& machine)
      : machine_(machine), loader_(machine.shard_, machine.context_.view->shards, machine.context_.memory) {}

  [[nodiscard]] Result<std::uint64_t> store(std::span<const Record> records, bool last) override {
    return loader_.feed(records).map([&] {
      return machine_.context_.submit(
          machine_.shard_, job::WritePages{.records = {records.begin(), records.end()}, .flush = last});
    });
  }

  [[nodiscard]] Result<void> finish() override {
    return std::move(loader_).finish().map([this](LoadedShard shard) { machine_.load(std::move(shard)); });
  }

 private:
  FilterMachine& machine_;
  ShardLoader loader_;
};

FilterMachine::FilterMachine(ThreadContext& context, ShardId shard, std::optional<LoadedShard> loaded,
                             LogPosition checkpoint)
    : holds(context.memory, context.time), context_(context), shard_(shard) {
  if (loaded) cache_ = std::make_unique<ShardCache>(context, shard, holds, *std::move(loaded), checkpoint);
}

void FilterMachine::load(LoadedShard shard) {
  INVARIANT(!loaded());
  const LogPosition position = shard.state.applied();
  cache_ = std::make_unique<ShardCache>(context_, shard_, holds, std::move(shard), position);
}

ShardCache& FilterMachine::cache() {
  INVARIANT(loaded());
  return *cache_;
}

const ShardCache& FilterMachine::cache() const {
  INVARIANT(loaded());
  return *cache_;
}

bool FilterMachine::validate(const Payload& payload) const { return well_formed(payload); }

// What --max-memory has no room for goes to a scratch file, but the system must grant the addresses.
Result<void> FilterMachine::reserve(const Reservation& memory) {
  if (holds.hold(memory) == MemoryHolds::Outcome::held || AddressSpace::reserve(memory.bytes)) return {};
  return fail(refused_by_system(memory.bytes));
}

StateMachine::MemoryStatus FilterMachine::memory() const {
  return {context_.memory.exhausted() || Backlog::overflows(context_), context_.memory.free_for_filters()};
}

bool FilterMachine::stalled() const {
  return loaded() &&
         std::max(cache_->checkpoints.stalled_for(), cache_->fetcher.stalled_for()) >= timing::stuck;
}

bool FilterMachine::can_defer(const Entry& entry) const { return is_routine_write(command_of(entry)); }

StateMachine::Applied FilterMachine::apply(const Entry& entry) {
  auto& [shard, fetcher, checkpoints] = cache();
  if (shard.checkpointer.holds_state() || !fetcher.prepare(entry)) return Applied::not_yet;
  const Command& command = command_of(entry);
  if (filter::PartitionState* fresh = needs_faults(shard.state.partitions(), command)) {
    if (!std::exchange(context_.out.unfinished, true) && context_.turns_before_fault-- == 0) {
      fresh->fault_in();
      context_.turns_before_fault = turns_between_faults;
    }
    return Applied::not_yet;
  }
  // A slice a turn, so that checks and heartbeats go on while a whole shard is read.
  if (std::holds_alternative<request::Digest>(command) &&
      !shard.state.prepare_digest(context_.tuning.slice_bytes)) {
    context_.digesting = true;
    return Applied::not_yet;
  }
  // In a scratch file one entry can take a second, so the thread's other work gets a turn after each.
  if (shard.state.partitions().usage().borrowed_bytes() > 0 && std::exchange(context_.out.unfinished, true))
    return Applied::not_yet;
  const std::uint64_t bytes_before = bytes();
  results.push_back({entry.position.index, fetcher.apply(entry)});
  const bool freed = bytes() < bytes_before && !is_routine_write(command);
  if (freed && !std::holds_alternative<command::NoOp>(command))
    checkpoints.on_dropped(bytes_before - bytes());
  entry.payload.decoded().reset();
  return freed ? Applied::freed_memory : Applied::done;
}

void FilterMachine::erase_checkpoint() {
  context_.submit(shard_, job::WritePages{.wipe = true, .flush = true});
}

std::unique_ptr<SnapshotLoader> FilterMachine::load_snapshot() { return std::make_unique<Loader>(*this); }

std::uint64_t FilterMachine::salvage() {
  return context_.submit(shard_, job::Salvage{context_.view->shards, &context_.memory});
}

}  // namespace bloomery::node
