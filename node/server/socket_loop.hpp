#pragma once

#include <utility>

#include "common/net/event_loop.hpp"
#include "common/net/frame_links.hpp"
#include "node/server/platform.hpp"

namespace bloomery::node {

// The Loop of a real server.
class SocketLoop final : public Loop {
 public:
  SocketLoop(EventLoop& loop, PeerOptions peers) : loop_(loop), peers_(std::move(peers)) {}

  void post(std::function<void()> task) override { loop_.post(std::move(task)); }
  void every(Duration period, std::function<void()> task) override { loop_.every(period, std::move(task)); }
  [[nodiscard]] bool is_current() const override { return loop_.is_current(); }

  std::unique_ptr<Links> make_links(Links::OnFrame on_frame, Links::OnClosed on_closed) override {
    return std::make_unique<SocketLinks>(*this, std::move(on_frame), std::move(on_closed));
  }

 private:
  class SocketLinks final : public Links {
   public:
    SocketLinks(SocketLoop& owner, OnFrame on_frame, OnClosed on_closed)
        : links_(owner.loop_, std::move(on_frame), std::move(on_closed), owner.peers_) {}

    void set_cluster(ClusterId cluster, ProtocolVersion version) override {
      links_.set_cluster(cluster, version);
    }

    void send(NodeId node, std::string_view address, std::string frame) override {
      links_.send(node, address, std::move(frame));
    }

   private:
    FrameLinks links_;
  };

  EventLoop& loop_;
  PeerOptions peers_;
};

}  // namespace bloomery::node
