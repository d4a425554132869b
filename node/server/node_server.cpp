#include "node/server/node_server.hpp"

#include <future>
#include <utility>

#include "common/base/random.hpp"
#include "common/net/frame_links.hpp"
#include "node/server/node.hpp"

namespace bloomery::node {
namespace {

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

class DirectTransport final : public ShardTransport {
 public:
  DirectTransport(Node& node, EventLoop& loop, ShardClient& client)
      : node_(node), loop_(loop), client_(client) {}

  void send(const Member& /*only_member*/, const Call& call) override {
    node_.call(call, [this](Reply&& reply) {
      if (loop_.is_current()) return client_.on_reply(std::move(reply));
      loop_.post([this, reply = std::move(reply)]() mutable { client_.on_reply(std::move(reply)); });
    });
  }

 private:
  Node& node_;
  EventLoop& loop_;
  ShardClient& client_;
};

}  // namespace

NodeServer::NodeServer(Parts parts) : parts_(std::move(parts)) {}

NodeServer::~NodeServer() = default;

Result<std::unique_ptr<NodeServer>> NodeServer::start(Parts parts) {
  std::unique_ptr<NodeServer> server{new NodeServer{std::move(parts)}};
  const Parts& given = server->parts_;
  Platform platform{boot_clock(), {}, system_threads(), random_id};
  for (EventLoop* loop : given.loops)
    platform.loops.push_back(
        server->loops_.emplace_back(std::make_unique<SocketLoop>(*loop, given.peers)).get());
  DataDirectory& directory = given.directory;
  Result<std::unique_ptr<Node>> node =
      Node::start({.platform = std::move(platform),
                   .store = given.store,
                   .storage = directory.storage(),
                   .memory = server->memory_,
                   .identity = directory.identity(),
                   .stopped_cleanly = directory.stopped_cleanly(),
                   .measure_disk = [&directory] { return directory.space(); },
                   .on_fatal = given.on_fatal,
                   .tuning = given.tuning,
                   .scrub_bookmark = directory.scrub_bookmark()});
  if (!node) return fail(node.error());
  server->node_ = *std::move(node);
  return server;
}

void NodeServer::listen(Acceptor acceptor) {
  const auto on_frame = [this](const std::shared_ptr<FrameConnection>& connection, std::string_view bytes) {
    if (!node_->on_frame(bytes, [connection](std::string frame) { connection->send(std::move(frame)); }))
      connection->close("it sent a frame that is malformed, or of a newer version");
  };
  const Identity& identity = parts_.directory.identity();
  frames_.emplace(std::move(acceptor), parts_.loops, identity.node, on_frame, parts_.peers);
  frames_->set_cluster(identity.cluster);
}

std::unique_ptr<ShardTransport> NodeServer::make_direct_transport(EventLoop& loop, ShardClient& client) {
  return std::make_unique<DirectTransport>(*node_, loop, client);
}

void NodeServer::hand_over() {
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> ended = done->get_future();
  node_->hand_over([done] { done->set_value(); });
  ended.wait();
  if (frames_) frames_->stop();
}

Result<void> NodeServer::close() { return node_->close() ? parts_.directory.mark_clean() : Result<void>{}; }

}  // namespace bloomery::node
