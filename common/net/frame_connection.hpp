#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/limits.hpp"
#include "common/net/acceptor.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/frame_buffers.hpp"
#include "common/net/handshake.hpp"
#include "common/net/peer_options.hpp"

namespace bloomery {

// A connection takes no more frames while this much waits to be sent.
constexpr std::size_t send_queue_bytes = limits::frame_bytes;

// Frames over one TCP connection. They arrive whole and in order, but some may be lost: when the connection
// breaks, and when the queue is full. FrameServer and FrameLinks make these. Any thread may keep one for any
// time, and use it while its loop exists.
class FrameConnection : public std::enable_shared_from_this<FrameConnection> {
 public:
  // The view lasts until the call returns.
  using OnFrame = std::function<void(const std::shared_ptr<FrameConnection>&, std::string_view)>;
  using OnClosed = std::function<void(const FrameConnection&, const std::string& cause)>;

  using Side = Handshake::Side;

  // The node that listens, as it knows itself or as the dialler expects it.
  struct Listener {
    ClusterId cluster = 0;
    NodeId node = 0;
    std::string host;                          // for a dialler: what its certificate must be for
    ProtocolVersion version = oldest_version;  // for a dialler: what it says hello in
    std::size_t first_secret = 0;              // for a dialler: the value that it begins with, counted round
  };

  FrameConnection(EventLoop& loop, OnFrame on_frame, OnClosed on_closed);

  // Frames of one turn of the loop leave in one system call. False if the frame was dropped, which a caller
  // on another thread is never told.
  bool send(std::string frame);

  // Takes effect later, on the loop, and drops what is still queued.
  void close(std::string cause = "closed on this side");

  [[nodiscard]] EventLoop& loop() const { return loop_; }

  // The rest is for the loop's thread only.
  [[nodiscard]] bool was_established() const { return established_; }

  // It ended for something that the other side did during the handshake. Leaving without a word, as a probe
  // of the port does, is not that.
  [[nodiscard]] bool was_refused() const { return refused_; }

  // Exchanges hellos; queued frames wait for that.
  void open(Socket socket, Side side, const Listener& listener, const PeerOptions& options);

 private:
  class Wire;

  void end(const std::string& cause);

  EventLoop& loop_;
  OnFrame on_frame_;
  OnClosed on_closed_;
  FrameQueue queue_;
  Wire* wire_ = nullptr;  // owned by the operations that it waits for, so it dies with the loop
  bool established_ = false;
  bool refused_ = false;
  bool ended_ = false;
};

}  // namespace bloomery
