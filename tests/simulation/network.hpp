#pragma once

#include <cstdint>
#include <map>
#include <utility>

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

  // Stands for etcd at either end of a link.
  static constexpr const Process* etcd = nullptr;

  explicit Network(World& world) : world_(world) {}

  Weather weather;

  void attach(NodeId id, Process& node) { nodes_[id] = &node; }
  void send(Process& from, Process& to, node::NodeFrame frame);
  void send(Process& from, NodeId to, node::NodeFrame frame);

  // One way only.
  void cut(const Process* from, const Process* to, Duration length);
  [[nodiscard]] bool open(const Process* from, const Process* to) const;
  void mend();

 private:
  struct Link {
    Duration cut_until{};
    Duration last_arrival{};
  };

  void deliver(Process& from, Process& to, Duration delay, node::NodeFrame frame);

  World& world_;
  std::map<NodeId, Process*> nodes_;
  std::map<std::pair<const Process*, const Process*>, Link> links_;
};

}  // namespace bloomery::sim
