#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "common/metrics/families.hpp"
#include "common/net/acceptor.hpp"
#include "router/resp/writer.hpp"
#include "router/service/keys/key_meters.hpp"
#include "router/service/router.hpp"
#include "router/service/tokens/authenticator.hpp"

namespace bloomery::http {
struct Worker;
}

namespace bloomery::resp {

struct Command;

// RedisBloom's commands on a Router: what the connections of one loop share.
class Front {
 public:
  Front(Router& router, const FlagTokens& tokens);

  // The connection is held to the worker's limits, together with those of HTTP, and stops with them.
  void serve(const std::shared_ptr<http::Worker>& worker, Socket socket);

  [[nodiscard]] Router& router() const { return router_; }
  [[nodiscard]] Authenticator& authenticator() { return authenticator_; }

  // `command` is null for what is none.
  void count_command(const Command* command, Outcome outcome, Duration elapsed);
  [[nodiscard]] KeyMeters& key_meters() { return key_meters_; }

 private:
  // A series appears with its first command.
  struct CommandMeter {
    std::array<std::optional<metrics::Counter>, 3> by_outcome;
    std::optional<metrics::Histogram> durations;
  };

  Router& router_;
  Authenticator authenticator_;
  std::vector<CommandMeter> meters_;  // as the table, and then one for the rest
  KeyMeters key_meters_;
};

}  // namespace bloomery::resp
