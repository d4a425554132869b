#include "router/resp/front.hpp"

#include "router/resp/commands.hpp"

namespace bloomery::resp {

Front::Front(Router& router, const FlagTokens& tokens)
    : router_(router), authenticator_(tokens, router.tokens()), meters_(commands().size() + 1) {
  // So that every family is shown from the start.
  for (const Command& command : commands()) {
    if (command.operation != nullptr) key_meters_.count(*command.operation, 0, 0);
  }
  meters_.back().by_outcome[static_cast<std::size_t>(Outcome::refused)].emplace(
      metrics::resp_commands, metrics::Labels{{"command", "other"}, {"outcome", "refused"}});
  meters_.back().durations.emplace(metrics::resp_duration, metrics::Labels{{"command", "other"}});
}

void Front::count_command(const Command* command, Outcome outcome, Duration elapsed) {
  constexpr std::array outcomes{"ok", "refused", "failed"};
  const std::string_view name = command != nullptr ? command->name : "other";
  CommandMeter& meter =
      command != nullptr ? meters_[static_cast<std::size_t>(command - commands().data())] : meters_.back();
  const auto index = static_cast<std::size_t>(outcome);
  std::optional<metrics::Counter>& counter = meter.by_outcome[index];
  if (!counter)
    counter.emplace(metrics::resp_commands, metrics::Labels{{"command", name}, {"outcome", outcomes[index]}});
  counter->add();
  if (!meter.durations) meter.durations.emplace(metrics::resp_duration, metrics::Labels{{"command", name}});
  meter.durations->observe(elapsed);
}

}  // namespace bloomery::resp
