#include "common/net/frame_server.hpp"

#include <spdlog/spdlog.h>

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

namespace bloomery {

namespace {

constexpr Duration refusal_report_period = 10s;

// Unauthenticated clients must not use up the descriptors that the disk needs. The oldest goes, so that they
// cannot keep peers out either.
constexpr std::size_t most_in_handshake = 1024;

void close_unless_established(const std::shared_ptr<FrameConnection>& connection) {
  connection->loop().post([connection] {
    if (!connection->was_established()) connection->close("too many others came before its hello");
  });
}

}  // namespace

struct FrameServer::State {
  FrameConnection::OnFrame on_frame;
  std::atomic<ClusterId> cluster = 0;
  std::atomic<bool> stopped = false;
  std::mutex mutex;
  std::map<const FrameConnection*, std::weak_ptr<FrameConnection>> connections;
  std::deque<std::weak_ptr<FrameConnection>> newest;
  Instant next_report;
  std::uint64_t unreported = 0;

  // False once stop() can no longer find it.
  bool remember(const std::shared_ptr<FrameConnection>& connection) {
    const std::scoped_lock lock{mutex};
    if (!stopped) connections[connection.get()] = connection;
    newest.push_back(connection);
    if (newest.size() > most_in_handshake) {
      if (const auto oldest = newest.front().lock()) close_unless_established(oldest);
      newest.pop_front();
    }
    return connections.contains(connection.get());
  }

  void forget(const FrameConnection& connection) {
    const std::scoped_lock lock{mutex};
    connections.erase(&connection);
  }

  void report_refusal(const std::string& caller, const std::string& cause) {
    const Instant now = boot_clock().now();
    std::unique_lock lock{mutex};
    if (now < next_report) {
      ++unreported;
      return;
    }
    next_report = now + refusal_report_period;
    const std::uint64_t others = std::exchange(unreported, 0);
    lock.unlock();
    spdlog::warn("refused a connection from {}: {}{}", caller, cause,
                 others == 0 ? "" : fmt::format(" (and {} more since the last such line)", others));
  }
};

FrameServer::FrameServer(Acceptor acceptor, std::vector<EventLoop*> loops, NodeId node,
                         FrameConnection::OnFrame on_frame, PeerOptions options)
    : acceptor_(std::move(acceptor)), state_(std::make_shared<State>()) {
  state_->on_frame = std::move(on_frame);
  acceptor_.start(
      std::move(loops), [state = state_, node, options = std::move(options)](EventLoop& loop, Socket socket) {
        const auto connection = std::make_shared<FrameConnection>(
            loop,
            [state](const std::shared_ptr<FrameConnection>& from, std::string_view frame) {
              if (!state->stopped) state->on_frame(from, frame);
            },
            [state, caller = socket.remote_host()](const FrameConnection& closed, const std::string& cause) {
              if (closed.was_refused()) state->report_refusal(caller, cause);
              spdlog::debug("a connection from {} ended: {}", caller, cause);
              state->forget(closed);
            });
        if (!state->remember(connection)) return;
        connection->open(std::move(socket), FrameConnection::Side::listener,
                         {.cluster = state->cluster, .node = node}, options);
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
