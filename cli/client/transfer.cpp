#include "cli/client/transfer.hpp"

#include <array>

#include "cli/client/clients.hpp"
#include "cli/client/progress.hpp"
#include "common/filter/core/export_file.hpp"

namespace bloomery {
namespace {

Result<Outcome> export_one(RouterClient& client, const TransferCommand& command) {
  OutputFile file;
  return file.open(command.path, command.overwrite)
      .and_then([&] { return download_filter(client, command, command.name, "", file); })
      .map([&](std::uint64_t bytes) {
        return Outcome{{{"name", command.name}, {"file", command.path.string()}, {"bytes", bytes}},
                       fmt::format("Exported {}: {}.", quote(command.name), size_text(bytes))};
      });
}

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

Result<std::uint64_t> download_filter(RouterClient& client, const TransferCommand& command,
                                      const std::string& name, const std::string& id, OutputFile& file) {
  Progress progress{fmt::format("exporting {}", quote(name)), std::nullopt};
  filter::ExportReader reader;
  const auto take = [&](std::string_view bytes) {
    for (std::string_view rest = bytes; !command.guava && !rest.empty();) {
      if (std::holds_alternative<filter::ExportReader::Fault>(reader.read(rest))) break;
    }
    progress.advance(bytes.size());
    return file.write(bytes);
  };
  RouterRequest request{"GET", filter_path(name) + (command.guava ? "/export?format=guava" : "/export")};
  if (!id.empty()) request.headers.push_back(only_filter(id));
  if (const auto reply = client.ask(request, take); !reply) return fail(reply.error());
  if (const auto fault = reader.finish(); fault && !command.guava)
    return fail(ErrorCode::unavailable, "as it arrived, {}", fault->message);
  return file.commit().map([&] { return progress.bytes(); });
}

Result<Json> upload_filter(RouterClient& client, const TransferCommand& command, const std::string& name,
                           InputFile& file) {
  Progress progress{fmt::format("importing {}", quote(name)), file.size()};
  const auto give = [&] {
    Result<std::string_view> bytes = file.read();
    if (bytes) progress.advance(bytes->size());
    return bytes;
  };
  const RouterRequest request{
      .method = "PUT",
      .target = fmt::format("{}/import?overwrite={}{}{}", filter_path(name), command.overwrite,
                            command.guava ? "&format=guava" : "", command.ages ? "" : "&age=false"),
      .headers = {{"Content-Type", "application/octet-stream"}}};
  return client.upload(request, give).map([](const std::string& body) { return Json::parse(body); });
}

std::string age_text(const Json& description) {
  const auto seconds = description.value("aged_seconds", std::uint64_t{0});
  if (seconds >= 86400) return fmt::format("{}d {}h", seconds / 86400, seconds % 86400 / 3600);
  if (seconds >= 3600) return fmt::format("{}h {}min", seconds / 3600, seconds % 3600 / 60);
  return seconds > 0 ? fmt::format("{}s", seconds) : "";
}

int run(const TransferCommand& command) {
  constexpr std::array actions{export_one, import_one, back_up, restore_backup};  // in TransferAction's order
  const bool stdout_taken = command.action == TransferAction::export_filter && command.path == "-";
  RouterClient client{command};
  return report_outcome(command, stdout_taken ? stderr : stdout, [&] {
    return actions.at(static_cast<std::size_t>(command.action))(client, command);
  });
}

}  // namespace bloomery
