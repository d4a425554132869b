#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/wire/codec.hpp"
#include "node/replication/replica_context.hpp"
#include "node/replication/state_machine.hpp"

namespace bloomery::node::script {

// Its state is the list of entries that it has applied, and its checkpoint has a record for each.
class ToyMachine final : public StateMachine {
 public:
  // Queues a change to the checkpoint behind the node's other disk jobs, and gives its serial.
  using Write = std::function<std::uint64_t(std::function<void(std::vector<Record>&)>)>;

  [[nodiscard]] static Payload letter(char value) {
    std::string bytes;
    codec::put_bytes(bytes, letter_field, {&value, 1});
    return Payload{std::move(bytes)};
  }

  // A dot for an entry that is no letter.
  [[nodiscard]] static char letter_of(const Entry& entry) {
    const codec::Field field = codec::FieldReader{entry.payload.encoded()}.field();
    return field.number == letter_field ? field.bytes.front() : '.';
  }

  explicit ToyMachine(Write write) : write_(std::move(write)) {}

  void load(std::span<const Record> records) {
    unload();
    loaded_ = true;
    for (const Record& record : records) static_cast<void>(apply(codec::decode<Entry>(record.value).value()));
    checkpoint_ = {applied(), 0};
  }

  [[nodiscard]] std::vector<Record> take_checkpoint(std::uint64_t log_offset) {
    checkpoint_ = {applied(), log_offset};
    std::vector<Record> records;
    records.reserve(entries_.size());
    for (const Entry& entry : entries_) records.push_back({"", codec::encode(entry)});
    return records;
  }

  [[nodiscard]] std::string letters() const {
    std::string text;
    for (const Entry& entry : entries_) text += letter_of(entry);
    std::erase(text, '.');
    return text;
  }

  [[nodiscard]] bool validate(const Payload& payload) const override {
    return payload.encoded().back() != '!';
  }
  [[nodiscard]] Result<void> reserve(const Reservation& memory) override {
    if (memory.bytes > free_bytes) return fail(ErrorCode::out_of_memory, "no memory");
    return {};
  }
  [[nodiscard]] MemoryStatus memory() const override { return {false, free_bytes}; }
  [[nodiscard]] bool stalled() const override { return false; }
  [[nodiscard]] bool loaded() const override { return loaded_; }
  [[nodiscard]] LogPosition applied() const override { return last().position; }
  [[nodiscard]] ShardTime time() const override { return last().time; }
  [[nodiscard]] const EpochHistory& history() const override { return history_; }
  [[nodiscard]] std::uint64_t bytes() const override { return 0; }
  [[nodiscard]] CheckpointPosition checkpoint() const override { return checkpoint_; }
  [[nodiscard]] bool can_defer(const Entry& /*entry*/) const override { return false; }

  [[nodiscard]] Applied apply(const Entry& entry) override {
    if (!ready) return Applied::not_yet;
    entries_.push_back(entry);
    history_.include(entry);
    return Applied::done;
  }

  void unload() override {
    loaded_ = false;
    entries_.clear();
    history_ = {};
  }
  void erase_checkpoint() override {
    write_([](std::vector<Record>& stored) { stored.clear(); });
  }
  [[nodiscard]] std::unique_ptr<SnapshotLoader> load_snapshot() override {
    return std::make_unique<Loader>(*this);
  }
  [[nodiscard]] std::uint64_t salvage() override {
    return write_([](std::vector<Record>& /*is_salvaged_as_it_is*/) {});
  }

  bool ready = true;
  std::uint64_t free_bytes = 100;

 private:
  static constexpr std::uint32_t letter_field = 2;

  class Loader final : public SnapshotLoader {
   public:
    explicit Loader(ToyMachine& machine) : machine_(machine) {}

    [[nodiscard]] Result<std::uint64_t> store(std::span<const Record> records, bool /*last*/) override {
      records_.insert(records_.end(), records.begin(), records.end());
      return machine_.write_([all = records_](std::vector<Record>& stored) { stored = all; });
    }
    [[nodiscard]] Result<void> finish() override {
      machine_.load(records_);
      return {};
    }

   private:
    ToyMachine& machine_;
    std::vector<Record> records_;
  };

  [[nodiscard]] Entry last() const { return entries_.empty() ? Entry{} : entries_.back(); }

  Write write_;
  bool loaded_ = false;
  std::vector<Entry> entries_;
  EpochHistory history_;
  CheckpointPosition checkpoint_;
};

}  // namespace bloomery::node::script
