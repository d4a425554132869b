#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "common/net/acceptor.hpp"
#include "common/net/frame_connection.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery {

// Where a node's peers and routers reach it. The loops must outlive it, and every call is for any thread.
class FrameServer {
 public:
  // Accepts from now on. `on_frame` runs on the connection's loop, so on several threads at once.
  FrameServer(Acceptor acceptor, std::vector<EventLoop*> loops, NodeId node,
              FrameConnection::OnFrame on_frame, PeerOptions options = {});
  ~FrameServer() { stop(); }
  FrameServer(const FrameServer&) = delete;
  FrameServer& operator=(const FrameServer&) = delete;

  // Every dialler is refused until this is called.
  void set_cluster(ClusterId cluster);

  // Closes the port and the connections. An on_frame under way on another thread finishes.
  void stop();

  [[nodiscard]] std::uint16_t port() const { return acceptor_.port(); }

 private:
  struct State;

  Acceptor acceptor_;
  std::shared_ptr<State> state_;
};

}  // namespace bloomery
