#include "cli/migrate/summary.hpp"

#include <algorithm>
#include <boost/algorithm/hex.hpp>

#include "cli/client/progress.hpp"
#include "router/service/catalog/names.hpp"

namespace bloomery::migrate {
namespace {

// Redis takes names of 512 MiB.
constexpr std::size_t most_shown_bytes = 1024;

}  // namespace

void Summary::note(const std::string& name, const Result<Fate>& fate) {
  if (!fate) {
    const std::string shown = name.substr(0, most_shown_bytes);
    if (failed_.add(shown)) return causes_.push_back(fate.error().message);
    return fmt::print(stderr, "{}not taken: {}: {}\n", over_progress(), quote(shown), fate.error().message);
  }
  using enum Fate::Kind;
  copied_ += fate->kind == copied ? 1 : 0;
  merged_ += fate->kind == merged ? 1 : 0;
  unchanged_ += fate->kind == unchanged ? 1 : 0;
  if (fate->kind == behind) behind_.add(name);
  if (fate->kind != behind && fate->grew) grew_.add(name);
  if (fate->over_rate) over_rate_.add(name);
}

void Summary::note_gap(std::string sentence) {
  if (std::ranges::count(gaps_, sentence) == 0) gaps_.push_back(std::move(sentence));
}

std::uint64_t Summary::visited() const {
  return copied_ + merged_ + unchanged_ + behind_.count + failed_.count + gone_ + other_keys_;
}

Outcome Summary::outcome() const {
  Outcome outcome{
      {{"copied", copied_},
       {"merged", merged_},
       {"unchanged", unchanged_},
       {"gone", gone_},
       {"other_keys", other_keys_}},
      fmt::format("Filters copied: {}. Merged: {}. Up to date already: {}.", copied_, merged_, unchanged_)};
  if (gone_ > 0) outcome.text += fmt::format(" Keys that left the source meanwhile: {}.", gone_);
  if (other_keys_ > 0) outcome.text += fmt::format(" Keys of other types, passed over: {}.", other_keys_);
  const auto list = [&outcome](const char* field, const SomeNames& names, std::string_view title,
                               std::string_view advice) {
    outcome.json[field] = names.first;
    if (names.count > most_named) outcome.json[fmt::format("{}_count", field)] = names.count;
    if (names.count > 0) outcome.text += fmt::format("\n{}: {}. {}", title, names.text(), advice);
  };
  list("over_rate", over_rate_, "Estimated error rate above the stated one", "bloomery info shows both.");
  list("grew", grew_, "Gained keys while they were read",
       "Run this again with --merge once the source takes no more writes.");
  list("behind", behind_,
       "In Bloomery already, but without some of the source's keys or with an earlier expiry",
       "They were left as they are; --merge brings them up to date.");
  if (grew_.count + behind_.count > 0) outcome.code = exit_code::name_in_use;

  Json& failures = outcome.json["failed"] = Json::array();
  if (failed_.count > 0) outcome.text += fmt::format("\nNot taken: {}.", failed_.count);
  for (std::size_t at = 0; at < causes_.size(); ++at) {
    const std::string& name = failed_.first[at];
    failures.push_back({{"name", name}, {"message", causes_[at]}});
    // JSON cannot hold every name.
    if (!check_name(name)) failures.back()["name_hex"] = boost::algorithm::hex_lower(name);
    outcome.text += fmt::format("\n  {}: {}", quote(name), causes_[at]);
  }
  if (failed_.count > most_named) {
    outcome.json["failed_count"] = failed_.count;
    outcome.text += "\n  The others are named on stderr.";
  }
  outcome.json["gaps"] = gaps_;
  for (const std::string& gap : gaps_) outcome.text += '\n' + gap;
  if (visited() == other_keys_) {
    outcome.text += "\nNo filter was found. Check the address, the database and --match.";
    outcome.code = exit_code::no_such_filter;
  }
  if (failed_.count > 0 || !gaps_.empty()) outcome.code = exit_code::failure;
  return outcome;
}

}  // namespace bloomery::migrate
