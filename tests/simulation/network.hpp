#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "node/server/platform.hpp"
#include "tests/simulation/process.hpp"

namespace bloomery::sim {

// Carries frames between processes. In fair weather each link is quick and keeps their order.
class Network {
 public:
  // Chances are in percent of all frames.
  struct Weather {
    std::uint64_t lost = 0;
    std::uint64_t repeated = 0;
    std::uint64_t delayed = 0;  // and so overtaken
    Duration longest_delay{};
  };

  struct Arrival {
    std::string_view frame;
    std::size_t connection = 0;  // the same for all frames of one dialler
    bool from_router = false;
    std::function<void(std::string)> respond;
  };

  // A node's port.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_frame(const Arrival& arrival) = 0;
  };

  // Stands for etcd at either end of a link.
  static constexpr const Process* etcd = nullptr;

  explicit Network(World& world) : world_(world) {}

  Weather weather;

  void attach(NodeId id, Process& node, Listener& listener) { nodes_[id] = {&node, &listener}; }

  // For the present run of `from`.
  [[nodiscard]] std::unique_ptr<node::Links> make_links(Process& from, node::Links::OnFrame on_frame,
                                                        node::Links::OnClosed on_closed);

  // Until every frame that is now on its way has arrived.
  [[nodiscard]] Duration time_to_drain() const { return std::max<Duration>(drained_at_ - world_.now(), 0s); }

  // One way only.
  void cut(const Process* from, const Process* to, Duration length);
  [[nodiscard]] bool open(const Process* from, const Process* to) const;
  void mend();

 private:
  struct Link {
    Duration cut_until{};
    Duration last_arrival{};
  };

  struct Dialler;
  using Receive = std::function<void(std::string_view)>;

  void send(const Dialler& dialler, NodeId to, std::string frame);
  void carry(Process& from, Process& to, std::string frame, Receive receive);
  void deliver(Process& to, Duration delay, World::Action arrive);

  World& world_;
  Duration drained_at_{};
  std::map<NodeId, std::pair<Process*, Listener*>> nodes_;
  std::vector<std::shared_ptr<const Dialler>> diallers_;
  std::map<std::pair<const Process*, const Process*>, Link> links_;
};

}  // namespace bloomery::sim
