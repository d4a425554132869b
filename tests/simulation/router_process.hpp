#pragma once

#include <string>
#include <utility>

#include "common/protocol/shard_call.hpp"
#include "tests/router/service/requests.hpp"
#include "tests/simulation/etcd_model.hpp"

namespace bloomery::sim {

// The shell around one Router and its ShardClient.
class RouterProcess final : public Process, private ShardTransport {
 public:
  RouterProcess(World& world, Network& network, std::string name, Duration request_timeout)
      : Process(world, std::move(name)),
        links_(network.make_links(
            *this, [this](NodeId /*from*/, std::string_view frame) { on_frame(frame); },
            [this](NodeId node) { client_.on_closed(node); })),
        client_(*this, *this, world.random.next()),
        router_(*this, client_, {.request_timeout = request_timeout, .piece_pages = 1}, world.random.next(),
                [this](Duration delay, std::function<void()> task) { post(delay + 50us, std::move(task)); }) {
  }

  void start(EtcdModel& etcd) {
    begin_run();
    on_view(etcd.watch(*this));
    every(node::timing::tick, [this] {
      client_.on_tick();
      router_.on_tick();
    });
  }

  // Runs `request(Router&)` in this process.
  template <class Request>
  void ask(Request request) {
    post(100us, [this, request = std::move(request)] { request(router_); });
  }

  [[nodiscard]] ProtocolVersion version() const { return version_; }

  void on_view(SharedView view) override {
    version_ = view->version;
    client_.on_view(view);
    router_.on_view(std::move(view));
  }

 private:
  void on_frame(std::string_view bytes) {
    std::optional<Reply> reply = decode_reply(bytes);
    if (!reply) throw Violation{name() + " got a malformed frame"};
    client_.on_reply(*std::move(reply));
  }

  void send(const Member& node, const Call& call) override {
    if (auto frame = encode_call(version_, call)) links_->send(node.id, node.address, *std::move(frame));
  }

  std::unique_ptr<node::Links> links_;
  ProtocolVersion version_ = oldest_version;
  ShardClient client_;
  Router router_;
};

}  // namespace bloomery::sim
