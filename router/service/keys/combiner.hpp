#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "common/cluster/client/shard_client.hpp"
#include "router/service/keys/key_operation_info.hpp"
#include "router/service/keys/key_splitter.hpp"

namespace bloomery {

// Runs a task on this loop after a delay; with none, once the requests that are ready now have been read.
using Defer = std::function<void(Duration, std::function<void()>)>;

// Makes one call of the shares that concurrent requests have for the same partitions, as a call and its log
// entry cost what some hundred keys do. A request never waits for, or fails with, a partition that it does
// not need.
//
// Reads that arrive in one turn of the loop go together. Writers who wait for their replies would never meet
// that way, so a write waits a moment for as many others as were lately under way. A lone one never waits.
class Combiner {
  struct Stream;

 public:
  // One request's share of a call. It gets one of the two.
  class Receiver {
   public:
    virtual void on_settled(std::span<const filter::Answer> answers) = 0;
    virtual void on_response(Response&& response) = 0;

   protected:
    ~Receiver() = default;
  };

  // Counts a request as under way. Give it up before the request is answered.
  struct Leave {
    Combiner* combiner;
    void operator()(Stream* stream) const { combiner->leave(*stream); }
  };
  using Seat = std::unique_ptr<Stream, Leave>;

  Combiner(const Clock& clock, ShardClient& client, Defer defer)
      : clock_(clock), client_(client), defer_(std::move(defer)) {}

  // For a request that needs no ticket of its own, and whose shares hold nothing but hashes. Null if it
  // should go alone. Otherwise give every share to add(), at once.
  [[nodiscard]] Seat join(const KeyOperationInfo& operation, const Descriptor& filter, std::size_t keys,
                          Instant deadline, std::optional<std::uint64_t> quota_left = {});
  static void add(const Seat& seat, const SplitKeys& split, const ShardShare& share, Receiver& receiver);

  void on_tick();

 private:
  struct StreamId {
    FilterId filter = 0;
    std::uint32_t generation = 0;
    std::uint64_t map_version = 0;
    const KeyOperationInfo* operation = nullptr;
    std::optional<std::uint64_t> quota_left;

    auto operator<=>(const StreamId&) const = default;
  };

  struct Member {
    Receiver* receiver = nullptr;
    std::uint32_t keys = 0;
  };

  // The shares that wait for the same partitions of one shard, in the order of their arrival.
  struct Group {
    [[nodiscard]] bool is_for(std::span<const PartitionSlice> slices) const;

    ShardId shard = 0;
    std::size_t partitions = 0;
    KeyBatch keys;
    std::vector<Member> members;
  };

  // The requests for one operation on one filter.
  struct Stream {
    StreamId id;
    std::vector<Group> groups;  // by shard
    Instant deadline;           // the earliest of those that wait
    std::size_t waiting_keys = 0;
    std::size_t waiting = 0;
    std::size_t under_way = 0;  // those that wait too
    std::size_t expected = 0;   // the most that were under way since the last calls were made
    std::uint64_t round = 0;    // names those that wait
    bool due = false;
    Instant sent_at;
    Instant left_at;
    Duration round_time{};
  };

  void schedule(Stream& stream);
  void flush_due();
  void flush(Stream& stream);
  void call(const Stream& stream, Group group);
  void leave(Stream& stream);

  const Clock& clock_;
  ShardClient& client_;
  Defer defer_;
  std::map<StreamId, Stream> streams_;
  std::vector<StreamId> due_;  // at the end of this turn
  std::uint64_t rounds_ = 0;
};

}  // namespace bloomery
