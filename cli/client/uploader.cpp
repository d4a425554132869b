#include "cli/client/uploader.hpp"

#include <thread>

#include "cli/client/progress.hpp"
#include "cli/client/transfer.hpp"
#include "common/base/limits.hpp"
#include "router/http/json/filter_stream.hpp"

namespace bloomery {
namespace {

constexpr Duration overload_patience = 30s;  // with no filter taken
constexpr Duration overload_pause = 100ms;

// Gives the body of a bulk import, piece by piece.
class UploadBody {
 public:
  explicit UploadBody(std::span<const Upload* const> uploads) : left_(uploads) {}

  Result<std::string_view> next() {
    if (file_) {
      Result<std::string_view> bytes = file_->read();
      if (bytes && progress_) progress_->advance(bytes->size());
      if (!bytes || !bytes->empty()) return bytes;
      file_.reset();
    }
    piece_.clear();
    for (; !left_.empty() && !file_ && piece_.size() < 256 * limits::kib; left_ = left_.subspan(1)) {
      const Upload& upload = *left_.front();
      Json head{{"name", upload.name}, {"bytes", upload.bytes}};
      manifest::put_times(head, upload.times);
      piece_.append(api::stream_line(head)).append(upload.contents);
      if (upload.path.empty()) continue;
      Result<InputFile> file = InputFile::open(upload.path);
      if (!file) return fail(file.error());
      file_ = *std::move(file);
      progress_.emplace(fmt::format("importing {}", quote(upload.name)), upload.bytes);
    }
    return piece_;
  }

 private:
  std::span<const Upload* const> left_;
  std::string piece_;
  std::optional<InputFile> file_;
  std::optional<Progress> progress_;
};

}  // namespace

std::vector<Result<Json>> Uploader::send(std::span<const Upload> uploads) {
  if (uploads.empty()) return {};
  if (!takes_many_) takes_many_ = !failed_with(client_.ask({"POST", "/v1/import"}), ErrorCode::not_found);
  std::vector<Result<Json>> results(uploads.size());
  std::vector<const Upload*> open;
  for (const Upload& upload : uploads) open.push_back(&upload);
  const auto result_of = [&](const Upload* upload) -> Result<Json>& {
    return results[static_cast<std::size_t>(upload - uploads.data())];
  };
  if (!*takes_many_) {
    std::optional<Error> outage;
    for (const Upload* upload : open) {
      Result<Json>& result = result_of(upload) = outage ? fail(*outage) : send_to_first_release(*upload);
      if (failed_with(result, ErrorCode::unavailable)) outage = result.error();
    }
    return results;
  }
  for (Instant moved_at = boot_clock().now();; std::this_thread::sleep_for(overload_pause)) {
    Result<Json> replies = post(open);
    std::vector<const Upload*> again;
    for (std::size_t at = 0; at < open.size(); ++at) {
      Result<Json>& result = result_of(open[at]);
      result = replies.map([at](Json& all) { return std::move(all.at(at)); });
      if (!result || !result->contains("error")) continue;
      const std::string code = result->at("error").at("code");
      // That one has changed nothing.
      if (code == "overloaded") again.push_back(open[at]);
      result = fail(Error{code_named(code), result->at("error").at("message")});
    }
    if (again.size() < open.size()) moved_at = boot_clock().now();
    if (again.empty() || boot_clock().now() - moved_at > overload_patience) return results;
    open = std::move(again);
  }
}

Result<Json> Uploader::post(const std::vector<const Upload*>& uploads) {
  UploadBody body{uploads};
  const RouterRequest request{
      .method = "POST",
      .target = fmt::format("/v1/import?overwrite={}&age={}", command_.overwrite, command_.ages),
      .headers = {{"Content-Type", "application/octet-stream"}}};
  return client_.upload(request, [&body] { return body.next(); }).map([](const std::string& reply) {
    return Json(std::move(Json::parse(reply).at("results")));
  });
}

Result<Json> Uploader::send_to_first_release(const Upload& upload) {
  if (upload.times.idle_seconds != 0)
    return fail(ErrorCode::incompatible, "it has idle_seconds, which this server lacks; upgrade the server");
  Result<Json> filter;
  if (upload.path.empty()) {
    std::string_view rest = upload.contents;
    filter = upload_filter(client_, command_, upload.name, [&rest] { return std::exchange(rest, {}); });
  } else {
    filter = InputFile::open(upload.path).and_then([&](InputFile file) {
      return upload_filter(client_, command_, upload.name, file);
    });
  }
  if (!filter || upload.times.expires_at.empty()) return filter;
  const std::string body = json_line({{"expires_at", upload.times.expires_at}});
  const auto set =
      client_.ask({"PUT", filter_path(upload.name) + "/expiry", body, {only_filter(filter->at("id"))}});
  if (set) return filter;
  return fail(set.error().code, "{} is restored, but will not expire: {}", quote(upload.name),
              set.error().message);
}

}  // namespace bloomery
