#include "common/cluster/client/frame_transport.hpp"

#include <utility>

#include "common/net/frame_links.hpp"
#include "common/protocol/shard_call.hpp"

namespace bloomery {
namespace {

class FrameTransport final : public ShardTransport {
 public:
  FrameTransport(EventLoop& loop, ShardClient& client, const PeerOptions& options)
      : client_(client),
        links_(
            loop, [this](NodeId /*node*/, std::string_view frame) { on_frame(frame); },
            [this](NodeId node) { client_.on_closed(node); }, options) {}

  // A frame that finds the queue full counts as lost, and the client repeats it.
  void send(const Member& node, const Call& call) override {
    if (auto frame = encode_call(version_, call)) links_.send(node.id, node.address, *std::move(frame));
  }

  void on_view(const ClusterView& view) override {
    version_ = view.version;
    if (const ClusterId cluster = cluster_to_reach(view); cluster != 0) links_.set_cluster(cluster, version_);
  }

 private:
  void on_frame(std::string_view bytes) {
    if (std::optional<Reply> reply = decode_reply(bytes)) client_.on_reply(std::move(*reply));
  }

  ShardClient& client_;
  FrameLinks links_;
  ProtocolVersion version_ = oldest_version;
};

}  // namespace

std::unique_ptr<ShardTransport> make_frame_transport(EventLoop& loop, ShardClient& client,
                                                     const PeerOptions& options) {
  return std::make_unique<FrameTransport>(loop, client, options);
}

}  // namespace bloomery
