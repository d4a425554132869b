#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "node/serving/adder.hpp"
#include "node/serving/intent_driver.hpp"
#include "node/serving/proposer.hpp"
#include "node/serving/timekeeper.hpp"

namespace bloomery::node {

// Answers the calls that a shard's leader gets in one epoch. Each gets exactly one reply.
class LeaderService {
 public:
  LeaderService(Core& core, const Leader& leader, ShardClient& client);
  LeaderService(const LeaderService&) = delete;
  LeaderService& operator=(const LeaderService&) = delete;

  void on_call(Call call, ReplyTo reply_to);
  void on_tick();
  void on_catalog_read(std::uint64_t serial, const StoredPage& stored);

  // Takes up whatever was waiting for a lease, for room in the log, for a cold subject, or for other shards.
  void resume();

  // The epoch is over: all that wait get NotLeader. Touches the leader no more.
  void close();

  [[nodiscard]] Epoch epoch() const { return epoch_; }
  [[nodiscard]] Proposer& proposer() { return proposer_; }

 private:
  struct Visit {
    Call call;
    ReplyTo reply_to;
    Instant arrived;
  };

  [[nodiscard]] bool has_room(const Call& call) const;
  void receive(Visit visit);
  void serve(Visit& visit);
  void finish(Visit& visit, Response&& response);
  void park(std::deque<Visit>& queue, Visit visit);
  void retry_cold();
  [[nodiscard]] std::optional<Response> read_catalog(job::ReadCatalog read, Visit& visit);
  [[nodiscard]] Visit unpark(std::deque<Visit>& queue);
  void reply(ReplyTo&& reply_to, std::uint64_t id, Response&& response);
  [[nodiscard]] Proposer::Then reply_later(Visit& visit);

  // Each gives the response, or takes over the visit's reply and gives none.
  std::optional<Response> handle(const request::Ping& ping, Visit& visit);
  std::optional<Response> handle(const request::Check& check, Visit& visit);
  std::optional<Response> handle(const request::Add& add, Visit& visit);
  std::optional<Response> handle(const request::Lookup& lookup, Visit& visit);
  std::optional<Response> handle(const request::List& list, Visit& visit);
  std::optional<Response> handle(const request::Measure& measure, Visit& visit);
  std::optional<Response> handle(const request::Create& create, Visit& visit);
  std::optional<Response> handle(const request::Drop& drop, Visit& visit);
  std::optional<Response> handle(const request::MakePartitions& make, Visit& visit);
  std::optional<Response> handle(const request::RemovePartitions& remove, Visit& visit);
  std::optional<Response> handle(const request::Digest& digest, Visit& visit);
  std::optional<Response> handle(const request::Inspect& inspect, Visit& visit);
  std::optional<Response> handle(const request::ReadPiece& read, Visit& visit);
  std::optional<Response> handle(const request::LoadPiece& load, Visit& visit);
  std::optional<Response> handle(const request::BeginImport& begin, Visit& visit);
  std::optional<Response> handle(const request::KeepImporting& keep, Visit& visit);
  std::optional<Response> handle(const request::EndImport& end, Visit& visit);
  std::optional<Response> handle(const request::Replace& replace, Visit& visit);
  std::optional<Response> handle(const request::ClaimName& claim, Visit& visit);
  std::optional<Response> handle(const request::ReleaseName& release, Visit& visit);
  std::optional<Response> handle(const request::RaiseGeneration& raise, Visit& visit);
  std::optional<Response> handle(const request::SetExpiry& set, Visit& visit);
  std::optional<Response> handle(const request::Scan& scan, Visit& visit);
  std::optional<Response> handle(const request::Remove& remove, Visit& visit);
  std::optional<Response> handle(const request::GaugePiece& gauge, Visit& visit);
  std::optional<Response> handle(const request::UnitePiece& unite, Visit& visit);
  std::optional<Response> handle(const request::MarkLost& mark, Visit& visit);
  std::optional<Response> handle(const request::CloseLoss& close, Visit& visit);
  std::optional<Response> handle(const request::Census& census, Visit& visit);
  std::optional<Response> handle(const request::TakeLead& order, Visit& visit);

  // Proposes a command to the catalog, unless its answer is known already.
  template <class CatalogCommand>
  std::optional<Response> change_catalog(CatalogCommand command, Visit& visit);

  // Gives a new filter its id and its place, unless no write can be admitted.
  [[nodiscard]] std::optional<Response> admit(Descriptor& descriptor);

  // Why a write that takes space cannot be admitted now, if it cannot.
  [[nodiscard]] std::optional<Response> lack_of_space() const;

  Core& core_;
  const Leader& leader_;
  Epoch epoch_;
  bool closed_ = false;
  Proposer proposer_;
  Adder adder_;
  IntentDriver intents_;
  Timekeeper timekeeper_;
  std::deque<Visit> parked_reads_;
  std::deque<Visit> parked_adds_;
  std::deque<Visit> parked_cold_;
  std::map<std::uint64_t, Visit> listing_;  // by the serial of their read
  std::optional<std::uint64_t> arrivals_seen_;
  MemoryBudget::Charge parked_;
};

}  // namespace bloomery::node
