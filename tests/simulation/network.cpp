#include "tests/simulation/network.hpp"

#include <algorithm>

#include "common/base/codec.hpp"
#include "tests/simulation/describe.hpp"

namespace bloomery::sim {
namespace {

constexpr std::uint64_t encoded_percent = 10;

node::NodeFrame through_codec(World& world, const node::NodeFrame& frame) {
  const std::string bytes = codec::encode(frame);
  world.mix(std::hash<std::string>{}(bytes));
  std::optional<node::NodeFrame> decoded = codec::decode<node::NodeFrame>(bytes);
  if (!decoded) throw Violation{"a frame cannot be decoded: " + describe(frame)};
  return *std::move(decoded);
}

}  // namespace

void Network::send(Process& from, NodeId to, node::NodeFrame frame) {
  Process& node = *nodes_.at(to);
  if (!node.running() && open(&from, &node) && std::holds_alternative<Call>(frame)) {
    from.post(1ms, [&from, to] { from.on_closed(to); });
  }
  send(from, node, std::move(frame));
}

void Network::send(Process& from, Process& to, node::NodeFrame frame) {
  Random& random = world_.random;
  Link& link = links_[{&from, &to}];
  const bool lost = !to.running() || world_.now() < link.cut_until || random.percent(weather.lost);
  if (world_.tracing()) world_.trace(from.name(), "{} {} {}", lost ? "-x" : "->", to.name(), describe(frame));
  if (lost) return;
  if (random.percent(encoded_percent)) frame = through_codec(world_, frame);
  if (random.percent(weather.repeated)) deliver(from, to, random.between(0ms, weather.longest_delay), frame);
  if (random.percent(weather.delayed)) {
    return deliver(from, to, random.between(0ms, weather.longest_delay), std::move(frame));
  }
  link.last_arrival = std::max(link.last_arrival, world_.now() + random.between(50us, 500us));
  deliver(from, to, link.last_arrival - world_.now(), std::move(frame));
}

void Network::deliver(Process& from, Process& to, Duration delay, node::NodeFrame frame) {
  world_.after(delay, [&from, &to, frame = std::move(frame)]() mutable {
    to.take([&from, &to, frame = std::move(frame)]() mutable { to.on_frame(from, std::move(frame)); });
  });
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
