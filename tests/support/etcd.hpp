#pragma once

#include <string>
#include <utility>

#include "tests/support/daemon.hpp"

namespace bloomery::test {

// A real etcd of one member, ready once it is constructed.
class Etcd final : public Daemon {
 public:
  explicit Etcd(Args args = {}) : Daemon("/health", std::move(args)) { restart(); }

 private:
  [[nodiscard]] Args command() const override {
    const std::string peer = "http://" + peer_port_.address();
    return {"etcd",
            "--name=test",
            "--data-dir=" + data().string(),
            "--listen-client-urls=" + url(),
            "--advertise-client-urls=" + url(),
            "--listen-peer-urls=" + peer,
            "--initial-advertise-peer-urls=" + peer,
            "--initial-cluster=test=" + peer,
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--logger=zap",
            "--log-level=error"};
  }

  FreePort peer_port_;
};

}  // namespace bloomery::test
