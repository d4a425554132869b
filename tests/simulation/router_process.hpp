#pragma once

#include <string>
#include <utility>

#include "router/router.hpp"
#include "tests/simulation/etcd_model.hpp"

namespace bloomery::sim {

// The shell around one Router and its ShardClient.
class RouterProcess final : public Process, private ShardTransport {
 public:
  RouterProcess(World& world, Network& network, std::string name, Duration request_timeout)
      : Process(world, std::move(name)),
        network_(network),
        client_(*this, *this, world.random.next()),
        router_(*this, client_, {.request_timeout = request_timeout, .piece_pages = 1}, world.random.next()) {
  }

  void start(EtcdModel& etcd) {
    begin_run();
    on_view(etcd.watch(*this));
  }

  // Runs `request(FilterService&)` in this process.
  template <class Request>
  void ask(Request request) {
    post(100us, [this, request = std::move(request)] { request(router_); });
  }

  void on_frame(Process& /*from*/, node::NodeFrame frame) override {
    client_.on_reply(std::get<Reply>(std::move(frame)));
  }

  void on_closed(NodeId node) override { client_.on_closed(node); }

  void on_view(SharedView view) override {
    client_.on_view(view);
    router_.on_view(std::move(view));
  }

 private:
  void on_tick() override {
    client_.on_tick();
    router_.on_tick();
  }

  void send(const Member& node, const Call& call) override { network_.send(*this, node.id, call); }

  Network& network_;
  ShardClient client_;
  Router router_;
};

}  // namespace bloomery::sim
