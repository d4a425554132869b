#include "tests/simulation/network.hpp"

#include <algorithm>

#include "tests/simulation/describe.hpp"

namespace bloomery::sim {

// Replies reach it only in the run of the process that it was made in.
struct Network::Dialler {
  Process& process;
  std::uint32_t run = 0;
  std::size_t number = 0;
  bool is_router = false;
  node::Links::OnFrame on_frame;
  node::Links::OnClosed on_closed;
};

std::unique_ptr<node::Links> Network::make_links(Process& from, node::Links::OnFrame on_frame,
                                                 node::Links::OnClosed on_closed) {
  struct Handle final : node::Links {
    Handle(Network& owner, const Dialler& own) : network(owner), dialler(own) {}
    void set_cluster(ClusterId /*the_only_one*/, ProtocolVersion /*version*/) override {}
    void send(NodeId node, std::string_view /*address*/, std::string frame) override {
      network.send(dialler, node, std::move(frame));
    }
    Network& network;
    const Dialler& dialler;
  };
  const bool is_router =
      std::ranges::none_of(nodes_, [&](const auto& node) { return node.second.first == &from; });
  diallers_.push_back(std::make_shared<Dialler>(
      Dialler{from, from.run(), diallers_.size(), is_router, std::move(on_frame), std::move(on_closed)}));
  return std::make_unique<Handle>(*this, *diallers_.back());
}

void Network::send(const Dialler& dialler, NodeId to, std::string frame) {
  Process& node = *nodes_.at(to).first;
  Listener& listener = *nodes_.at(to).second;
  if (!node.running() && open(&dialler.process, &node)) {
    dialler.process.post(1ms, [&dialler, to] { dialler.on_closed(to); });
  }
  const auto respond = [this, &dialler, &node, to](std::string reply) {
    carry(node, dialler.process, std::move(reply), [&dialler, to](std::string_view bytes) {
      if (dialler.run == dialler.process.run()) dialler.on_frame(to, bytes);
    });
  };
  carry(dialler.process, node, std::move(frame), [&dialler, &listener, respond](std::string_view bytes) {
    listener.on_frame({bytes, dialler.number, dialler.is_router, respond});
  });
}

void Network::carry(Process& from, Process& to, std::string frame, Receive receive) {
  Random& random = world_.random;
  Link& link = links_[{&from, &to}];
  const bool lost = !to.running() || world_.now() < link.cut_until || random.percent(weather.lost);
  if (world_.tracing())
    world_.trace(from.name(), "{} {} {}", lost ? "-x" : "->", to.name(), describe_frame(frame));
  if (lost) return;
  world_.mix(std::hash<std::string>{}(frame));
  World::Action arrive = [frame = std::move(frame), receive = std::move(receive)] { receive(frame); };
  if (random.percent(weather.repeated)) deliver(to, random.between(0ms, weather.longest_delay), arrive);
  if (random.percent(weather.delayed)) {
    return deliver(to, random.between(0ms, weather.longest_delay), std::move(arrive));
  }
  link.last_arrival = std::max(link.last_arrival, world_.now() + random.between(50us, 500us));
  deliver(to, link.last_arrival - world_.now(), std::move(arrive));
}

void Network::deliver(Process& to, Duration delay, World::Action arrive) {
  drained_at_ = std::max(drained_at_, world_.now() + delay);
  world_.after(delay, [&to, arrive = std::move(arrive)]() mutable { to.take(std::move(arrive)); });
}

void Network::cut(const Process* from, const Process* to, Duration length) {
  if (from == to) return;
  Duration& until = links_[{from, to}].cut_until;
  until = std::max(until, world_.now() + length);
}

bool Network::open(const Process* from, const Process* to) const {
  const auto found = links_.find({from, to});
  return found == links_.end() || world_.now() >= found->second.cut_until;
}

void Network::mend() {
  weather = {};
  for (auto& [ends, link] : links_) link.cut_until = {};
}

}  // namespace bloomery::sim
