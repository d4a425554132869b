#include <array>

#include "cli/client/backup.hpp"
#include "cli/client/clients.hpp"
#include "cli/client/filter_transfer.hpp"
#include "cli/client/progress.hpp"
#include "cli/client/restore.hpp"

namespace bloomery {
namespace {

Result<Outcome> export_one(RouterClient& client, const TransferCommand& command) {
  OutputFile file;
  return file.open(command.path, command.overwrite)
      .and_then([&] { return download_filter(client, {.name = command.name, .guava = command.guava}, file); })
      .map([&](std::uint64_t bytes) {
        return Outcome{{{"name", command.name}, {"file", command.path.string()}, {"bytes", bytes}},
                       fmt::format("Exported {}: {}.", quote(command.name), size_text(bytes))};
      });
}

Result<Outcome> import_one(RouterClient& client, const TransferCommand& command) {
  Result<InputFile> file = InputFile::open(command.path);
  if (!file) return fail(file.error());
  const Result<Json> filter =
      upload_filter(client, {command.name, command.overwrite, command.guava, command.ages}, *file);
  if (!filter && filter.error().code == ErrorCode::filter_exists) {
    return fail(ErrorCode::filter_exists, "the filter {} exists; --overwrite replaces it",
                quote(command.name));
  }
  if (!filter) return fail(filter.error());
  std::string text =
      fmt::format("Imported {}. Keys: about {}.", quote(command.name), filter->at("count").dump());
  if (const std::string age = age_text(*filter); !age.empty())
    text += fmt::format(" Aged by {}, the time since its export.", age);
  return Outcome{*filter, text};
}

}  // namespace

int run(const TransferCommand& command) {
  constexpr std::array actions{export_one, import_one, back_up, restore_backup};  // in TransferAction's order
  const bool stdout_taken = command.action == TransferAction::export_filter && command.path == "-";
  RouterClient client{command};
  return report_outcome(command, stdout_taken ? stderr : stdout, [&] {
    return actions.at(static_cast<std::size_t>(command.action))(client, command);
  });
}

}  // namespace bloomery
