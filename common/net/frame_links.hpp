#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/net/frame_connection.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery {

// One loop's connections to nodes, one for each, dialled when there is something to send. Use it only on
// that loop's thread, or while the loop does not run. The loop must outlive it.
class FrameLinks {
 public:
  // The view lasts until the call returns.
  using OnFrame = std::function<void(NodeId, std::string_view)>;

  // A connection broke or a dial failed: earlier frames to that node, and replies to them, may be lost.
  using OnClosed = std::function<void(NodeId)>;

  // Neither callback is called from within send(), and both may call it.
  FrameLinks(EventLoop& loop, OnFrame on_frame, OnClosed on_closed, PeerOptions options = {});
  ~FrameLinks();
  FrameLinks(const FrameLinks&) = delete;
  FrameLinks& operator=(const FrameLinks&) = delete;

  // Nodes refuse a dialler that names another cluster, or none, or a version that they do not speak.
  void set_cluster(ClusterId cluster, ProtocolVersion version);

  // `address` is HOST:PORT; a new one ends the old connection. Node 0 is whichever listens there. After a
  // failed dial, frames wait up to a quarter of a second for the next. False if the queue is full.
  bool send(NodeId node, std::string_view address, std::string frame);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace bloomery
