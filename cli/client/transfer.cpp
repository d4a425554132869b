#include "cli/client/transfer.hpp"

#include <array>

#include "cli/client/clients.hpp"
#include "cli/client/progress.hpp"
#include "common/filter/core/file_version.hpp"

namespace bloomery {
namespace {

Result<Outcome> import_one(RouterClient& client, const TransferCommand& command) {
  Result<InputFile> file = InputFile::open(command.path);
  if (!file) return fail(file.error());
  const Result<Json> filter = upload_filter(client, command, command.name, *file);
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

Result<std::optional<ExportedFile>> receive_export(RouterClient& client, const TransferCommand& command,
                                                   const std::string& name,
                                                   const std::vector<RouterHeader>& conditions,
                                                   const RouterClient::Sink& sink) {
  Progress progress{fmt::format("exporting {}", quote(name)), std::nullopt};
  filter::VersionedReader reader{format_of(command)};
  const auto take = [&](std::string_view bytes) {
    reader.skim(bytes);
    progress.advance(bytes.size());
    return sink(bytes);
  };
  const RouterRequest request{
      .method = "GET",
      .target = filter_path(name) + (command.guava ? "/export?format=guava" : "/export"),
      .headers = conditions};
  if (const auto reply = client.ask(request, take); !reply) return fail(reply.error());
  if (client.not_modified()) return std::nullopt;
  if (const auto fault = reader.finish())
    return fail(ErrorCode::unavailable, "as it arrived, {}", fault->message);
  return ExportedFile{progress.bytes(), reader.version()};
}

Result<ExportedFile> download_filter(RouterClient& client, const TransferCommand& command,
                                     const std::string& name, const std::string& id, OutputFile& file) {
  std::vector<RouterHeader> conditions;
  if (!id.empty()) conditions.push_back(only_filter(id));
  const auto write = [&file](std::string_view bytes) { return file.write(bytes); };
  return receive_export(client, command, name, conditions, write)
      .and_then([&](const std::optional<ExportedFile>& sent) -> Result<ExportedFile> {
        if (!sent) return fail(no_router(command));
        return file.commit().map([saved = *sent] { return saved; });
      });
}

Result<Json> upload_filter(RouterClient& client, const TransferCommand& command, const std::string& name,
                           InputFile& file) {
  Progress progress{fmt::format("importing {}", quote(name)), file.size()};
  const auto give = [&] {
    Result<std::string_view> bytes = file.read();
    if (bytes) progress.advance(bytes->size());
    return bytes;
  };
  return upload_filter(client, command, name, give);
}

Result<Json> upload_filter(RouterClient& client, const TransferCommand& command, const std::string& name,
                           const RouterClient::Source& source) {
  const RouterRequest request{
      .method = "PUT",
      .target =
          fmt::format("{}/import?overwrite={}{}{}{}", filter_path(name), command.overwrite,
                      command.guava ? "&format=guava" : "", command.ages ? "" : "&age=false",
                      command.idle_seconds > 0 ? fmt::format("&idle_seconds={}", command.idle_seconds) : ""),
      .headers = {{"Content-Type", "application/octet-stream"}}};
  return client.upload(request, source).map([](const std::string& body) { return Json::parse(body); });
}

std::string age_text(const Json& description) {
  const auto seconds = description.value("aged_seconds", std::uint64_t{0});
  if (seconds >= 86400) return fmt::format("{}d {}h", seconds / 86400, seconds % 86400 / 3600);
  if (seconds >= 3600) return fmt::format("{}h {}min", seconds / 3600, seconds % 3600 / 60);
  return seconds > 0 ? fmt::format("{}s", seconds) : "";
}

int run(const TransferCommand& command) {
  // In TransferAction's order.
  constexpr std::array actions{export_one, import_one, back_up, restore_backup, describe_export};
  const bool stdout_taken = command.action == TransferAction::export_filter && command.path == "-";
  RouterClient client{command};
  return report_outcome(command, stdout_taken ? stderr : stdout, [&] {
    return actions.at(static_cast<std::size_t>(command.action))(client, command);
  });
}

}  // namespace bloomery
