#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "common/cluster/client/shard_transport.hpp"

namespace bloomery {

// Gets a request to its shard's leader, through failovers, so that a write counts once (R14). It has no
// socket or thread inside, and belongs to one event loop.
class ShardClient {
 public:
  // Never given NotLeader, Busy or Expired: what could not be settled in time is the Error `unavailable`.
  // It never runs inside call() or ask(), may call either, and is dropped if the client is destroyed first.
  using Callback = std::function<void(Response)>;

  // `session` is random, and sets this client's request ids apart from all others.
  ShardClient(const Clock& clock, ShardTransport& transport, std::uint64_t session);

  // With a transport of its own, which is made for this client.
  ShardClient(const Clock& clock,
              const std::function<std::unique_ptr<ShardTransport>(ShardClient&)>& make_transport,
              std::uint64_t session);

  // `kept_id` names a write that a client may send again.
  void call(ShardId shard, Request request, std::optional<RequestId> kept_id, Instant give_up_at,
            Callback done);

  // Asks one node, leader or not.
  void ask(const Member& node, ShardId shard, Request request, Instant give_up_at, Callback done);

  void on_reply(Reply&& reply);
  void on_closed(NodeId node);
  void on_view(SharedView view);
  void on_tick();  // every 20 ms or so

  // The newest that the view or a node has told of. The shard must be one of a founded cluster's.
  [[nodiscard]] const ShardRecord& record(ShardId shard) const { return shards_.at(shard).record; }

 private:
  // Why a call is not settled yet.
  enum class Obstacle : std::uint8_t {
    late,
    unfounded,
    no_address,
    silent,
    closed,
    not_leader,
    busy,
    outdated
  };

  struct KnownShard {
    ShardRecord record;
    std::optional<Duration> time_offset;  // the shard's time less ours; it errs on the high side
  };

  struct Pending {
    ShardId shard = 0;
    std::shared_ptr<const Request> request;
    Callback done;
    Instant started{};
    Instant give_up_at{};
    std::unique_ptr<const Member> only_node;  // set by ask()
    Ticket ticket;
    bool stamped = false;  // an attempt has carried the ticket's deadline

    Instant resend_at{};
    Duration pause{};            // after the latest refusal
    std::uint32_t refusals = 0;  // since the last news of a leader
    std::uint32_t attempts = 0;
    std::uint32_t first_attempt = 0;  // replies to earlier ones are about a Ping or an expired ticket
    std::uint32_t detours = 0;        // attempts sent to a follower, for news
    NodeId node = 0;                  // that got the latest attempt
    Obstacle obstacle = Obstacle::late;
    bool was_busy = false;

    // A write is sent as a Ping until its shard's time is known.
    [[nodiscard]] bool needs_time() const { return !stamped && traits_of(*request).needs_ticket(); }
  };
  using Calls = std::map<std::uint64_t, Pending>;

  Calls::iterator open(ShardId shard, Request request, Instant give_up_at, Callback done);
  void send(Calls::iterator call, Instant now, bool detour = false);
  void resend(Calls::iterator call, Instant now);
  [[nodiscard]] const Member* choose_node(Pending& pending, bool detour) const;
  void on_refusal(Calls::iterator call, Obstacle obstacle);
  void on_expired(Calls::iterator call);
  void settle(Calls::iterator call, Response&& response);

  // True if the record is of a new leader or epoch.
  bool learn(ShardId shard, const ShardRecord& record);
  template <class Predicate>
  void resend_if(Predicate predicate);

  [[nodiscard]] Error unavailable(const Pending& pending) const;

  const Clock& clock_;
  ShardTransport* transport_ = nullptr;
  std::uint64_t session_;
  std::uint64_t next_serial_;
  SharedView view_ = std::make_shared<const ClusterView>();
  std::vector<KnownShard> shards_;  // empty until the cluster is founded
  std::set<ShardId> moved_;         // whose new leader a node has told of since the last tick
  Calls calls_;                     // by serial
  std::unique_ptr<ShardTransport> own_transport_;
};

}  // namespace bloomery
