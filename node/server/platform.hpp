#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time.hpp"
#include "common/protocol/ids.hpp"
#include "common/wire/version.hpp"
#include "node/storage/disk/threads.hpp"

// All that a Node needs of its machine, but for files, which are behind Database and File. The server and the
// simulator each have their own, and run the same code above it.
namespace bloomery::node {

// One loop's connections to other nodes, with the contract of FrameLinks.
class Links {
 public:
  using OnFrame = std::function<void(NodeId, std::string_view)>;
  using OnClosed = std::function<void(NodeId)>;

  virtual ~Links() = default;

  virtual void set_cluster(ClusterId cluster, ProtocolVersion version) = 0;
  virtual void send(NodeId node, std::string_view address, std::string frame) = 0;
};

// With the contract of EventLoop.
class Loop {
 public:
  virtual ~Loop() = default;

  virtual void post(std::function<void()> task) = 0;
  virtual void every(Duration period, std::function<void()> task) = 0;
  [[nodiscard]] virtual bool is_current() const = 0;

  [[nodiscard]] virtual std::unique_ptr<Links> make_links(Links::OnFrame on_frame,
                                                          Links::OnClosed on_closed) = 0;
};

struct Platform {
  const Clock& clock;
  std::vector<Loop*> loops;
  Threads& threads;
  std::function<std::uint64_t()> random;
};

}  // namespace bloomery::node
