#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "common/metrics/families.hpp"
#include "common/net/acceptor.hpp"
#include "router/access/tokens.hpp"
#include "router/resp/writer.hpp"
#include "router/service/filter_service.hpp"

namespace bloomery::http {
struct Worker;
}

namespace bloomery::resp {

struct Command;

// RedisBloom's commands on the filter service: what the connections of one loop share.
class Front {
 public:
  Front(FilterService& service, Tokens tokens);

  // The connection is held to the worker's limits, together with those of HTTP, and stops with them.
  void serve(const std::shared_ptr<http::Worker>& worker, Socket socket);

  [[nodiscard]] FilterService& service() const { return service_; }
  [[nodiscard]] const Tokens& tokens() const { return tokens_; }

  // `command` is null for what is none.
  void count_command(const Command* command, Outcome outcome, Duration elapsed);
  void count_keys(bool added, std::size_t keys, std::size_t yes);

 private:
  // A series appears with its first command.
  struct CommandMeter {
    std::array<std::optional<metrics::Counter>, 3> by_outcome;
    std::optional<metrics::Histogram> durations;
  };

  FilterService& service_;
  Tokens tokens_;
  std::vector<CommandMeter> meters_;  // as the table, and then one for the rest
  std::vector<metrics::Counter> keys_;
};

}  // namespace bloomery::resp
