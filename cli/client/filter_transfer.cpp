#include "cli/client/filter_transfer.hpp"

#include "cli/client/progress.hpp"
#include "common/filter/core/export_file.hpp"

namespace bloomery {

Result<std::uint64_t> download_filter(RouterClient& client, const Download& download, OutputFile& file) {
  Progress progress{fmt::format("exporting {}", quote(download.name)), std::nullopt};
  filter::ExportReader reader;
  const auto take = [&](std::string_view bytes) {
    for (std::string_view rest = bytes; !download.guava && !rest.empty();) {
      if (std::holds_alternative<filter::ExportReader::Fault>(reader.read(rest))) break;
    }
    progress.advance(bytes.size());
    return file.write(bytes);
  };
  RouterRequest request{"GET",
                        filter_path(download.name) + (download.guava ? "/export?format=guava" : "/export")};
  if (!download.id.empty()) request.headers.push_back(only_filter(download.id));
  if (const auto reply = client.ask(request, take); !reply) return fail(reply.error());
  if (const auto fault = reader.finish(); fault && !download.guava)
    return fail(ErrorCode::unavailable, "as it arrived, {}", fault->message);
  return file.commit().map([&] { return progress.bytes(); });
}

Result<Json> upload_filter(RouterClient& client, const Upload& upload, InputFile& file) {
  Progress progress{fmt::format("importing {}", quote(upload.name)), file.size()};
  const auto give = [&] {
    Result<std::string_view> bytes = file.read();
    if (bytes) progress.advance(bytes->size());
    return bytes;
  };
  const RouterRequest request{
      .method = "PUT",
      .target = fmt::format("{}/import?overwrite={}{}{}", filter_path(upload.name), upload.overwrite,
                            upload.guava ? "&format=guava" : "", upload.ages ? "" : "&age=false"),
      .headers = {{"Content-Type", "application/octet-stream"}}};
  return client.upload(request, give).map([](const std::string& body) { return Json::parse(body); });
}

std::string age_text(const Json& description) {
  const auto seconds = description.value("aged_seconds", std::uint64_t{0});
  if (seconds >= 86400) return fmt::format("{}d {}h", seconds / 86400, seconds % 86400 / 3600);
  if (seconds >= 3600) return fmt::format("{}h {}min", seconds / 3600, seconds % 3600 / 60);
  return seconds > 0 ? fmt::format("{}s", seconds) : "";
}

}  // namespace bloomery
