#pragma once

#include <functional>
#include <map>

#include "node/serving/adder.hpp"
#include "node/serving/divider.hpp"
#include "node/serving/intent_driver.hpp"
#include "node/serving/many_adder.hpp"
#include "node/serving/replier.hpp"

namespace bloomery::node {

// Runs the `serve` of each call that was admitted, and sees that it gets its reply.
class Dispatcher {
 public:
  Dispatcher(HostedShard& shard, const Leader& leader, Replier& replier, Proposer& proposer,
             IntentDriver& intents, SplitPlanner& splits, Divider& divider, ManyAdder& many_adder)
      : shard_(shard),
        leader_(leader),
        replier_(replier),
        proposer_(proposer),
        intents_(intents),
        splits_(splits),
        divider_(divider),
        many_adder_(many_adder) {}

  void run(PendingCall& pending);
  void on_catalog_read(std::uint64_t serial, const StoredPage& stored);
  void on_measured(std::uint64_t serial, Result<response::Measurements> cold);

  // The epoch is over: all that wait for the disk get NotLeader.
  void abandon();

 private:
  class Context;
  struct CatalogRead {
    PendingCall pending;
    std::function<Response(const Catalog&, const StoredPage&)> answer;
  };
  struct HeaderRead {
    PendingCall pending;
    std::function<Response(response::Measurements)> answer;
  };

  HostedShard& shard_;
  const Leader& leader_;
  Replier& replier_;
  Proposer& proposer_;
  IntentDriver& intents_;
  SplitPlanner& splits_;
  Divider& divider_;
  ManyAdder& many_adder_;
  Adder adder_{shard_, proposer_};
  std::map<std::uint64_t, CatalogRead> reads_;        // by the serial of their disk job
  std::map<std::uint64_t, HeaderRead> header_reads_;  // likewise
};

}  // namespace bloomery::node
