#include "common/net/frame_links.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "common/net/dial.hpp"

namespace bloomery {
namespace {

constexpr Duration first_backoff = 10ms;
constexpr Duration longest_backoff = 250ms;

struct Link {
  std::string address;
  std::shared_ptr<FrameConnection> connection;
  Duration backoff = 0s;
  Instant next_dial;
  std::size_t refusals = 0;  // after each, another value of the secret comes first
  std::set<std::string> causes_told;
  Instant forget_causes_at;

  // A node that keeps refusing is dialled four times a second, so each cause is told once a minute.
  bool is_news(const std::string& cause, Instant now) {
    constexpr std::size_t most_causes = 8;
    if (now >= forget_causes_at) {
      causes_told.clear();
      forget_causes_at = now + 1min;
    }
    return causes_told.size() < most_causes && causes_told.insert(cause).second;
  }
};

}  // namespace

// Connections hold it weakly, so no callback comes once the FrameLinks is gone.
class FrameLinks::State : public std::enable_shared_from_this<State> {
 public:
  State(EventLoop& loop, OnFrame on_frame, OnClosed on_closed, PeerOptions options)
      : loop_(loop),
        on_frame_(std::move(on_frame)),
        on_closed_(std::move(on_closed)),
        options_(std::move(options)) {}

  void set_cluster(ClusterId cluster, ProtocolVersion version) {
    cluster_ = cluster;
    version_ = version;
  }

  FrameConnection& connection_to(NodeId node, std::string_view address) {
    Link& link = links_[node];
    if (link.address != address) {
      if (link.connection) link.connection->close();
      link = Link{.address = std::string{address}};
    }
    if (!link.connection) {
      link.connection = make_connection(node);
      start_dial(node, link);
    }
    return *link.connection;
  }

  void close_all() {
    for (const auto& [node, link] : links_) {
      if (link.connection) link.connection->close();
    }
  }

 private:
  std::shared_ptr<FrameConnection> make_connection(NodeId node) {
    return std::make_shared<FrameConnection>(
        loop_,
        [weak = weak_from_this(), node](const std::shared_ptr<FrameConnection>& /*from*/,
                                        std::string_view frame) {
          if (const auto self = weak.lock()) self->on_frame_(node, frame);
        },
        [weak = weak_from_this(), node](const FrameConnection& closed, const std::string& cause) {
          if (const auto self = weak.lock()) self->lose(node, closed, cause);
        });
  }

  void start_dial(NodeId node, const Link& link) {
    const FrameConnection::Listener listener{
        cluster_, node, parse_address(link.address).value_or(Address{}).host, version_, link.refusals};
    dial(loop_, link.address, {.delay = std::max<Duration>(link.next_dial - boot_clock().now(), 0s)},
         [connection = link.connection, listener, options = options_](Result<Socket> socket) {
           if (socket) {
             connection->open(std::move(*socket), FrameConnection::Side::dialler, listener, options);
           } else {
             connection->close(socket.error().message);
           }
         });
  }

  void lose(NodeId node, const FrameConnection& closed, const std::string& cause) {
    if (Link& link = links_[node]; link.connection.get() == &closed) {
      if (closed.was_refused()) ++link.refusals;
      if (closed.was_established()) link.causes_told.clear();
      if (link.is_news(cause, boot_clock().now())) {
        spdlog::warn("no connection to node {:016x} at {}: {}", node, link.address, cause);
      }
      link.backoff = closed.was_established() ? first_backoff
                                              : std::clamp(2 * link.backoff, first_backoff, longest_backoff);
      link.next_dial = boot_clock().now() + link.backoff;
      link.connection.reset();
    }
    on_closed_(node);
  }

  EventLoop& loop_;
  OnFrame on_frame_;
  OnClosed on_closed_;
  PeerOptions options_;
  ClusterId cluster_ = 0;
  ProtocolVersion version_ = oldest_version;
  std::unordered_map<NodeId, Link> links_;
};

FrameLinks::FrameLinks(EventLoop& loop, OnFrame on_frame, OnClosed on_closed, PeerOptions options)
    : state_(std::make_shared<State>(loop, std::move(on_frame), std::move(on_closed), std::move(options))) {}

FrameLinks::~FrameLinks() { state_->close_all(); }

void FrameLinks::set_cluster(ClusterId cluster, ProtocolVersion version) {
  state_->set_cluster(cluster, version);
}

bool FrameLinks::send(NodeId node, std::string_view address, std::string frame) {
  return state_->connection_to(node, address).send(std::move(frame));
}

}  // namespace bloomery
