#include "router/resp/front.hpp"

#include <utility>

#include "router/resp/commands.hpp"

namespace bloomery::resp {

Front::Front(FilterService& service, Tokens tokens)
    : service_(service), tokens_(std::move(tokens)), meters_(commands().size() + 1) {
  for (const std::string_view operation : {"check", "add"}) {
    for (const std::string_view answer : {"false", "true"}) {
      keys_.emplace_back(metrics::keys, metrics::Labels{{"operation", operation}, {"answer", answer}});
    }
  }
  // So that both families are shown from the start.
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

void Front::count_keys(bool added, std::size_t keys, std::size_t yes) {
  keys_[added ? 2 : 0].add(keys - yes);
  keys_[added ? 3 : 1].add(yes);
}

}  // namespace bloomery::resp
