#include "common/net/frame_server.hpp"

#include <spdlog/spdlog.h>

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

namespace bloomery {

struct FrameServer::State {
  FrameConnection::OnFrame on_frame;
  std::atomic<ClusterId> cluster = 0;
  std::atomic<bool> stopped = false;
  std::mutex mutex;
  std::map<const FrameConnection*, std::weak_ptr<FrameConnection>> connections;

  // False once stop() can no longer find it.
  bool remember(const std::shared_ptr<FrameConnection>& connection) {
    const std::scoped_lock lock{mutex};
    if (!stopped) connections[connection.get()] = connection;
    return connections.contains(connection.get());
  }

  void forget(const FrameConnection& connection) {
    const std::scoped_lock lock{mutex};
    connections.erase(&connection);
  }
};

FrameServer::FrameServer(Acceptor acceptor, std::vector<EventLoop*> loops, NodeId node,
                         FrameConnection::OnFrame on_frame, Duration hello_timeout)
    : acceptor_(std::move(acceptor)), state_(std::make_shared<State>()) {
  state_->on_frame = std::move(on_frame);
  acceptor_.start(std::move(loops), [state = state_, node, hello_timeout](EventLoop& loop, Socket socket) {
    const auto connection = std::make_shared<FrameConnection>(
        loop,
        [state](const std::shared_ptr<FrameConnection>& from, std::string_view frame) {
          if (!state->stopped) state->on_frame(from, frame);
        },
        [state](const FrameConnection& closed, const std::string& cause) {
          spdlog::debug("a connection to this node ended: {}", cause);
          state->forget(closed);
        });
    if (!state->remember(connection)) return;
    connection->open(std::move(socket), FrameConnection::Side::listener,
                     {.cluster = state->cluster, .node = node}, hello_timeout);
  });
}

void FrameServer::set_cluster(ClusterId cluster) { state_->cluster = cluster; }

void FrameServer::stop() {
  acceptor_.stop();
  const std::scoped_lock lock{state_->mutex};
  state_->stopped = true;
  for (const auto& [key, remembered] : std::exchange(state_->connections, {})) {
    if (const auto connection = remembered.lock()) connection->close();
  }
}

}  // namespace bloomery
