#include <fmt/format.h>

#include "cli/flags/flags.hpp"
#include "cli/server/servers.hpp"
#include "common/base/quote.hpp"
#include "node/storage/repair/repair.hpp"

namespace bloomery {
namespace {

constexpr std::size_t most_causes_shown = 20;

std::string names_under(std::string_view heading, const std::set<std::string>& names) {
  if (names.empty()) return {};
  std::string text = fmt::format("{} ({}):\n", heading, names.size());
  for (const std::string& name : names) text += fmt::format("  {}\n", quote(name));
  return text;
}

std::string describe_damage(const node::Diagnosis& found) {
  std::string text = "Damage:\n";
  const std::size_t shown = std::min(found.damage.size(), most_causes_shown);
  for (std::size_t cause = 0; cause < shown; ++cause) text += fmt::format("  {}\n", found.damage[cause]);
  if (shown < found.damage.size()) text += fmt::format("  and {} more\n", found.damage.size() - shown);
  if (found.of_a_node)
    return text + "Without it, this node vouches for no shard until its peers have refilled that shard.\n";

  text += names_under("Filters that may have lost keys", found.hurt);
  text += names_under("Filters that are lost altogether", found.gone);
  text += fmt::format("Filters that have every key: {}.\n", found.unhurt);
  if (found.others_may_be_gone)
    text += "A filter that is not listed may be lost with its name, and a drop or a replace may be undone.\n";
  if (found.records_may_be_stale)
    text +=
        "Changes to the templates and the tokens may be lost too; look at `bloomery template list` and "
        "`bloomery token list` afterwards.\n";
  return text;
}

std::string describe_repair(const node::Diagnosis& found) {
  if (found.of_a_node) return "The node can be started again.\n";
  std::string text = "Repaired: `bloomery serve` can be started again.\n";
  if (!found.hurt.empty()) text += "Add the keys of the listed filters again; they now carry lost_keys_at.\n";
  if (!found.set_aside.empty())
    text += fmt::format("The old data is kept in {}/; delete it when you like.\n",
                        fmt::join(found.set_aside, "/ and "));
  return text;
}

}  // namespace

int run(const RepairOptions& options) {
  const Result<node::Diagnosis> found = node::repair(
      options.data, options.accept_loss ? std::optional{boot_clock().unix_time()} : std::nullopt);
  if (!found) return Exit{1, fmt::format("bloomery: {}\n", found.error().message)}.report();
  if (found->damage.empty()) return Exit{0, "No damage was found, and nothing was changed.\n"}.report();
  if (options.accept_loss) return Exit{0, describe_damage(*found) + describe_repair(*found)}.report();
  fmt::print("{}", describe_damage(*found));
  static_cast<void>(std::fflush(stdout));
  return Exit{
      1, "bloomery: nothing was changed; put back what is missing, or run this again with --accept-loss\n"}
      .report();
}

}  // namespace bloomery
