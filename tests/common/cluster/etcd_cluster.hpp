#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <future>
#include <mutex>

#include "common/cluster/etcd/etcd_store.hpp"
#include "common/cluster/etcd/messages.hpp"
#include "tests/support/etcd.hpp"

namespace bloomery::test {

inline Member member(NodeId id, std::string name = "") {
  return {.id = id,
          .name = name.empty() ? "n" + std::to_string(id) : std::move(name),
          .address = "127.0.0.1:" + std::to_string(7000 + id)};
}

inline ShardRecord successor(ShardRecord record) {
  ++record.version;
  ++record.epoch;
  return record;
}

template <class T>
testing::AssertionResult fails_with(const Result<T>& result, std::string_view words) {
  if (result) return testing::AssertionFailure() << "it succeeded";
  return testing::AssertionResult{result.error().message.find(words) != std::string::npos}
         << result.error().message;
}

// What a node or a router has of the cluster, with calls that block.
class Peer {
 public:
  explicit Peer(const EtcdOptions& options) : store_(EtcdStore::open(options).value()) {
    store_->subscribe([this](SharedView view) {
      const std::lock_guard lock{mutex_};
      view_ = std::move(view);
    });
  }

  EtcdStore* operator->() { return store_.get(); }

  ClusterView view() {
    const std::lock_guard lock{mutex_};
    return view_ ? *view_ : ClusterView{};
  }

  [[nodiscard]] bool sees(const std::function<bool(const ClusterView&)>& condition) {
    return wait_until([&] { return condition(view()); });
  }

  std::future<SwapResult> start_swap(ShardId shard, const ShardRecord& expected, const ShardRecord& next) {
    const auto result = std::make_shared<std::promise<SwapResult>>();
    store_->swap(
        {{shard, expected, next, [result](SwapResult given) { result->set_value(std::move(given)); }}});
    return result->get_future();
  }

  SwapResult advance(ShardId shard, const ShardRecord& from) {
    return start_swap(shard, from, successor(from)).get();
  }

  template <class Argument>
  Result<void> ask(void (ClusterAdmin::*change)(Argument, Done<void>),
                   std::type_identity_t<Argument> argument) {
    const auto result = std::make_shared<std::promise<Result<void>>>();
    (store_.get()->*change)(std::move(argument), [result](Result<void> given) { result->set_value(given); });
    return result->get_future().get();
  }

 private:
  std::mutex mutex_;
  SharedView view_;
  std::unique_ptr<EtcdStore> store_;
};

class EtcdCluster : public testing::Test {
 protected:
  Peer& peer() { return peers.emplace_back(options); }

  // Nodes 1 to `nodes` are then `peers[0]` onwards. Returns the view that they all have.
  ClusterView found(NodeId nodes = 3, std::uint32_t shards = 8) {
    for (NodeId id = 1; id <= nodes; ++id) EXPECT_TRUE(peer()->join(member(id), 0, 3, shards));
    for (Peer& node : peers) {
      EXPECT_TRUE(node.sees([&](const ClusterView& view) {
        return view.founded() && view.alive.size() == nodes &&
               std::ranges::all_of(view.cluster_of, [&](auto entry) { return entry.second == view.id; });
      }));
    }
    return peers[0].view();
  }

  // Behind the stores' backs.
  void tamper(etcd::Operation operation) {
    const std::string request = etcd::transaction_request("/bloomery/default/", {.then = {operation}});
    ASSERT_EQ(server.client().post("/v3/kv/txn", request).status, 200);
  }

  Etcd server;
  // Periodic lists would hide a watch that does not work.
  EtcdOptions options{.urls = {server.url()}, .list_period = 1h, .node = {.join = true, .replace = true}};
  std::deque<Peer> peers;
};

}  // namespace bloomery::test
