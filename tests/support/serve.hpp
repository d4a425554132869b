#pragma once

#include <string>
#include <utility>

#include "tests/support/daemon.hpp"

namespace bloomery::test {

// The program under test. A test that runs it needs add_dependencies(… bloomery).
inline const std::string bloomery_binary = BLOOMERY_BINARY;

// `bloomery serve`, ready once it is constructed.
class Serve final : public Daemon {
 public:
  explicit Serve(Args args = {}) : Daemon("/readyz", std::move(args)) { restart(); }

 private:
  [[nodiscard]] Args command() const override {
    return {bloomery_binary, "serve", "--listen", address(), "--data", data()};
  }
};

}  // namespace bloomery::test
