#include "cli/client/recovery_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/protocol/cluster_record.hpp"

namespace bloomery {
namespace {

std::string describe_copy(const Json& shard) {
  static const std::map<std::string, std::string> phrases{
      {"unmarked", "an earlier recovery did not finish on {}"},
      {"older", "the best copy is an older one, on {}"},
      {"conflicting", "the replicas conflict or a recovery was cut short, and the longest log is on {}"},
      {"damaged", "the best copy is a damaged one, on {}"}};
  const auto phrase = phrases.find(shard.at("copy"));
  if (phrase == phrases.end()) return "no copy is left";
  return fmt::format(fmt::runtime(phrase->second), shard.at("node").get<std::string>());
}

std::string describe_loss(const Json& loss) {
  const bool accepted = loss.at("accepted");
  std::map<std::string, std::vector<std::uint32_t>> shards_by_copy;
  std::set<std::string> silent;
  for (const Json& shard : loss.at("shards")) {
    shards_by_copy[describe_copy(shard)].push_back(shard.at("shard"));
    silent.merge(shard.at("silent").get<std::set<std::string>>());
  }
  std::string text = fmt::format("Shards with no current replica: {}.\n", loss.at("shards").size());
  for (const auto& [copy, shards] : shards_by_copy)
    text += fmt::format("  {}: {}\n", fmt::join(shards, ", "), copy);
  if (!silent.empty() && !accepted) {
    text +=
        fmt::format("In sync, but not answering: {}. If one can be started with its data, do that instead.\n",
                    fmt::join(silent, ", "));
  }
  text += fmt::format("Filters that may have lost keys: {}.\n", loss.at("filters").size());
  for (const Json& filter : loss.at("filters")) text += fmt::format("  {}\n", filter.get<std::string>());
  if (const auto unlisted = loss.at("unlisted").get<std::vector<std::uint32_t>>(); !unlisted.empty()) {
    text += fmt::format("There may be more in the shards whose names could not be read: {}.\n",
                        fmt::join(unlisted, ", "));
  }
  text += "A filter whose name only a lost replica knew cannot be listed, and is gone.\n";
  const auto keeps_templates = [](const Json& shard) { return shard.at("shard") == records_shard; };
  if (std::ranges::any_of(loss.at("shards"), keeps_templates))
    text +=
        "Changes to the templates and the tokens may be lost too; look at `bloomery template list` and "
        "`bloomery token list` afterwards.\n";
  if (!accepted)
    return text + "No key was given up. To serve from these copies, run this again with --accept-loss.";
  return text +
         "The loss is accepted, and these filters show `lost_keys_at`; add their keys again. The shards take "
         "adds "
         "once a majority of their replicas run, so replace or remove the nodes that are gone.";
}

}  // namespace

Outcome report_recovery(const Json& recovery) {
  std::string text;
  if (recovery.at("restored")) {
    text = fmt::format("Restored. Shards: {}. Replicas of each: {}. Nodes: {}.", recovery.at("shards").dump(),
                       recovery.at("replicas").dump(),
                       fmt::join(recovery.at("nodes").get<std::vector<std::string>>(), ", "));
  }
  const Json loss = recovery.value("loss", Json{});
  if (loss.is_null()) return {recovery, text.empty() ? "etcd is whole; nothing was changed." : text};
  return {recovery, text + (text.empty() ? "" : "\n") + describe_loss(loss),
          loss.at("accepted") ? 0 : exit_code::failure};
}

}  // namespace bloomery
