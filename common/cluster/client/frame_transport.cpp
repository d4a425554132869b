#include "common/cluster/client/frame_transport.hpp"

#include <utility>

#include "common/base/codec.hpp"
#include "common/net/frame_links.hpp"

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
    links_.send(node.id, node.address, codec::encode(CallFrame{call}));
  }

  void on_view(const ClusterView& view) override {
    if (const ClusterId cluster = cluster_to_reach(view); cluster != 0) links_.set_cluster(cluster);
  }

 private:
  void on_frame(std::string_view bytes) {
    std::optional<CallFrame> frame = codec::decode<CallFrame>(bytes);
    if (Reply* reply = frame ? std::get_if<Reply>(&*frame) : nullptr) client_.on_reply(std::move(*reply));
  }

  ShardClient& client_;
  FrameLinks links_;
};

}  // namespace

std::unique_ptr<ShardTransport> make_frame_transport(EventLoop& loop, ShardClient& client,
                                                     const PeerOptions& options) {
  return std::make_unique<FrameTransport>(loop, client, options);
}

}  // namespace bloomery
