#include "cli/client/target_filter.hpp"

#include "cli/client/clients.hpp"
#include "cli/client/outcome.hpp"

namespace bloomery {
namespace {

Result<void> pin_described(const KeyCommand& command, Caller& caller,
                           const Result<std::string>& description) {
  if (!description) return fail(description.error());
  const Json filter = Json::parse(*description);
  // It calls no key new, so every line would be dropped.
  if (command.streams && filter.value("filling", false))
    return fail(ErrorCode::filling, "the filter {} cannot tell new lines until its first build is committed",
                quote(command.name));
  caller.pin({command.name, filter.at("id"), filter.value("lineage", "")});
  return {};
}

Result<void> pin_filter(const KeyCommand& command, Caller& caller) {
  const std::string path = filter_path(command.name);
  if (!command.create)
    return command.keys.empty() ? pin_described(command, caller, caller.get(path)) : Result<void>{};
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
  return make_error(error.code, "the filter {} was dropped or replaced while this command ran",
                    quote(command.name));
}

}  // namespace bloomery
