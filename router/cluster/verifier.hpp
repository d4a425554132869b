#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "common/cluster/client/shard_client.hpp"

namespace bloomery {

struct ReplicaDigest {
  std::string node;
  std::uint64_t digest = 0;
};

// What a shard's in-sync replicas held at one log position, or why they could not be compared.
struct Comparison {
  ShardId shard = 0;
  LogIndex index = 0;
  std::vector<ReplicaDigest> replicas;
  std::optional<Error> error;

  [[nodiscard]] bool equal() const;
};

// Compares replicas while they take writes: a digest is a log entry, so all of them take it at one position.
class Verifier {
 public:
  Verifier(const Clock& clock, ShardClient& client, Duration shard_timeout)
      : clock_(clock), client_(client), shard_timeout_(shard_timeout) {}

  // Gives one Comparison for each of `count` shards from `first`, which must exist.
  void verify(ShardId first, std::uint32_t count, Done<std::vector<Comparison>> done);

  // Takes no digest, unless the replicas lack a common one that is later than the entry `after`.
  void compare_after(ShardId shard, LogIndex after, std::function<void(Comparison)> done);

  // Takes no digest, and asks once. Even with an error, the index is that of the latest one that it saw.
  void compare_latest(ShardId shard, std::function<void(Comparison)> done);

  [[nodiscard]] const SharedView& view() const { return view_; }  // null until there is one
  void on_view(SharedView view) { view_ = std::move(view); }
  void on_tick();

  // Shards not begun yet are reported as not compared, so that no verify holds a shutdown up.
  void begin_shutdown() { shutting_down_ = true; }

 private:
  enum class Digests : std::uint8_t { fresh, recent, latest };

  struct Run {
    Digests digests = Digests::fresh;
    std::vector<Comparison> comparisons;  // each index is at first the least that will do
    std::size_t begun = 0;
    std::size_t ended = 0;
    Done<std::vector<Comparison>> done;
  };

  // One shard being compared.
  struct Probe {
    std::list<Run>::iterator run;
    Comparison* comparison = nullptr;
    Instant give_up_at;
    std::vector<NodeId> in_sync;
    std::vector<Result<response::Report>> reports;  // one for each of `in_sync`
    std::size_t awaited = 0;
    bool took_digest = false;
    bool retry_due = false;  // at the next tick
  };
  using ProbeRef = std::list<Probe>::iterator;

  void compare_one(Digests digests, Comparison comparison, std::function<void(Comparison)> done);
  void advance(std::list<Run>::iterator run);
  void take_digest(ProbeRef probe);
  void inspect(ProbeRef probe);
  void compare(ProbeRef probe);
  void end(ProbeRef probe, std::optional<Error> error);
  [[nodiscard]] std::optional<Error> why_incomparable(const Probe& probe) const;

  const Clock& clock_;
  ShardClient& client_;
  Duration shard_timeout_;
  SharedView view_;
  std::list<Run> runs_;
  std::list<Probe> probes_;
  bool shutting_down_ = false;
};

}  // namespace bloomery
