#include "cli/client/target_filter.hpp"

#include "cli/client/clients.hpp"
#include "cli/client/outcome.hpp"

namespace bloomery {
namespace {

// With --create the user has chosen a rate, or got the strictest. Whole hashes take no notice of theirs.
void note_loose_rate(const KeyCommand& command, const Json& filter) {
  constexpr double negligible = 1e-6;
  const double rate = filter.at("error_rate");
  if (rate <= negligible || filter.value("layout", "") == "hashes") return;
  fmt::print(stderr,
             "{} may take up to {:.3g}% of new lines for seen; dedup --create makes a filter that does not\n",
             quote(command.name), rate * 100);
}

Result<void> pin_described(const KeyCommand& command, Caller& caller,
                           const Result<std::string>& description) {
  if (!description) return fail(description.error());
  const Json filter = Json::parse(*description);
  // It calls no key new, so `dedup` would drop every line, and `add --only` would mislead.
  if (command.only && filter.value("filling", false))
    return fail(ErrorCode::filling,
                "the filter {} cannot tell which keys are new until its first build is committed",
                quote(command.name));
  if (command.streams && !command.create) note_loose_rate(command, filter);
  caller.pin({command.name, filter.at("id"), filter.value("lineage", "")});
  return {};
}

// An add of no keys makes a missing filter if a template fits its name.
Result<std::string> add_no_keys(const std::string& path, Caller& caller) {
  return caller.write("POST", path + "/add", R"({"keys":[]})");
}

Result<std::string> describe_or_make(const KeyCommand& command, Caller& caller) {
  const std::string path = filter_path(command.name);
  Result<std::string> found = caller.get(path);
  const bool may_make = command.operation.route == "add" || command.operation.route == "claim";
  if (!may_make || !failed_with(found, ErrorCode::filter_not_found)) return found;
  return add_no_keys(path, caller).and_then([&](const std::string& /*body*/) { return caller.get(path); });
}

Result<void> pin_filter(const KeyCommand& command, Caller& caller) {
  const std::string path = filter_path(command.name);
  if (!command.create)
    return command.keys.empty() || (command.only && command.operation.writes)
               ? pin_described(command, caller, describe_or_make(command, caller))
               : Result<void>{};
  if (command.settings.empty()) {
    const Result<std::string> made = add_no_keys(path, caller);
    if (failed_with(made, ErrorCode::unavailable)) return fail(made.error());
  }
  TypedSettings preferred = command.settings;
  if (command.prefers_set) preferred["type"] = std::string{"set"};
  Result<std::string> created = caller.write("PUT", path, settings_body(preferred));
  // A router of the first release knows no sets, and a cluster has none until its nodes are upgraded.
  if (command.prefers_set &&
      (failed_with(created, ErrorCode::invalid_request) || failed_with(created, ErrorCode::incompatible)))
    created = caller.write("PUT", path, settings_body(command.settings));
  if (created || created.error().code != ErrorCode::filter_exists)
    return pin_described(command, caller, created);

  // Its settings differ. An add takes it if it is no weaker than they ask.
  const Result<std::string> found = caller.get(path);
  if (Result<void> pinned = pin_described(command, caller, found); !pinned) return pinned;
  const std::string settings =
      settings_body(Json::parse(*found).at("type") == "bloom" ? command.settings : preferred);
  const Result<std::string> taken =
      caller.write("POST", path + "/add", fmt::format(R"({{"keys":[],"create":{}}})", settings));
  if (taken) return {};
  if (taken.error().code != ErrorCode::filter_exists) return fail(taken.error());
  return fail(ErrorCode::filter_exists, "{}. To use it as it is, leave out --create and the settings",
              taken.error().message);
}

}  // namespace

Result<void> prepare_filter(const KeyCommand& command, Caller& caller) {
  return pin_filter(command, caller).map([&] {
    if (command.follow) caller.pin({});
  });
}

std::string keys_target(const KeyCommand& command, std::string_view route) {
  return fmt::format("{}/{}{}", filter_path(command.name), route,
                     command.encoding ? "?encoding=" + *command.encoding : "");
}

Error explain_lost_pin(const KeyCommand& command, const Error& error) {
  if (error.code != ErrorCode::precondition_failed) return error;
  const bool can_follow = command.streams || !command.operation.writes;
  return make_error(error.code,
                    "the filter {} was dropped or replaced while this command ran, or rebuilt while a batch "
                    "had no answer{}",
                    quote(command.name),
                    can_follow ? "; --follow goes on with whichever filter has the name" : "");
}

}  // namespace bloomery
