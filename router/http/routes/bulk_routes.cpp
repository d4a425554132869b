#include <fmt/format.h>

#include <limits>
#include <memory>
#include <utility>

#include "router/http/json/filter_stream.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/json/timestamps.hpp"
#include "router/http/routes/handlers.hpp"
#include "router/service/catalog/names.hpp"
#include "router/service/transfer/bulk_export.hpp"
#include "router/service/transfer/bulk_import.hpp"

namespace bloomery::api {
namespace {

std::string stream_text(const std::vector<ExportedFilter>& filters) {
  std::string text;
  for (const auto& [filter, file] : filters) {
    Json head{{"name", filter.name}, {"id", id_text(filter.id)}};
    if (filter.expiry) head["expires_at"] = timestamp_text(filter.expiry->at);
    if (filter.idle_seconds != 0) head["idle_seconds"] = filter.idle_seconds;
    if (filter.created_at) head["created_at"] = timestamp_text(*filter.created_at);
    if (file && filter.last_add_at) head["last_add_at"] = timestamp_text(*filter.last_add_at);
    if (file) head["bytes"] = file->size();
    text += stream_line(head);
    if (file) text += *file;
  }
  return text;
}

http::Response render_stream(const std::shared_ptr<BulkExport>& source,
                             const std::vector<ExportedFilter>& first) {
  const auto last_line = [source] {
    const std::optional<std::string> next = source->next();
    return stream_line({{"next", next ? Json(*next) : Json(nullptr)}});
  };
  if (first.empty()) return {.body = last_line(), .content_type = "application/octet-stream"};
  const auto ended = std::make_shared<bool>(false);
  const auto more = [source, last_line, ended](const Done<std::string>& done) {
    if (*ended) return done(std::string{});
    source->read([last_line, ended, done](const Result<std::vector<ExportedFilter>>& filters) {
      if (!filters) return done(fail(filters.error()));
      *ended = filters->empty();
      done(*ended ? last_line() : stream_text(*filters));
    });
  };
  return {.body = stream_text(first), .content_type = "application/octet-stream", .more = more};
}

// A misspelt expiry would keep a filter for ever, so no field is passed over.
Result<ImportOptions> options_in(const Json& head, ImportOptions options) {
  for (const auto& [field, value] : head.items()) {
    if (field == "name" || field == "bytes" || field == "id" || value.is_null()) continue;
    std::optional<UnixTime>* const time = field == "expires_at"    ? &options.expires_at
                                          : field == "created_at"  ? &options.created_at
                                          : field == "last_add_at" ? &options.last_add_at
                                                                   : nullptr;
    if (time != nullptr) {
      *time = parse_timestamp(value.is_string() ? value.get<std::string>() : "");
      if (!*time)
        return fail(ErrorCode::invalid_request, "{} must be a time such as 2030-01-31T12:00:00Z", field);
    } else if (field == "idle_seconds") {
      const Result<std::uint64_t> seconds = parse_whole_number(
          field, value.is_number() ? value.dump() : "", 1, static_cast<std::uint64_t>(limits::span.count()));
      if (!seconds) return fail(seconds.error());
      options.idle_seconds = static_cast<std::uint32_t>(*seconds);
    } else {
      return fail(ErrorCode::invalid_request,
                  "unknown field {}; use name, bytes, expires_at, idle_seconds, created_at and last_add_at",
                  http::excerpt(field));
    }
  }
  return options;
}

// Reads on only once what it has gathered is stored, so a fast client waits.
class StreamImport : public std::enable_shared_from_this<StreamImport> {
 public:
  StreamImport(Call& call, const ImportOptions& options)
      : router_(call.router),
        upload_(*call.request.upload),
        access_(call.context.access),
        confirm_(std::move(call.confirm)),
        reply_(std::move(call.reply)),
        common_(options),
        small_(
            std::make_shared<BulkImport>(router_.shards(), router_.imports(), options.overwrite, access_)) {}

  void pump() {
    for (;;) {
      if (small_->is_full()) return small_->flush([self = shared_from_this()] { self->pump(); });
      FilterStreamReader::Item item = reader_.read(input_);
      if (const auto* error = std::get_if<Error>(&item)) return refuse(*error);
      if (const auto* head = std::get_if<FilterStreamReader::Head>(&item)) {
        if (!begin(*head)) return;
      } else if (const auto* chunk = std::get_if<FilterStreamReader::Chunk>(&item)) {
        if (large_) return write_large(*chunk);
        if (!options_) continue;
        file_ += chunk->bytes;
        if (chunk->last) small_->add(name_, *options_, std::exchange(file_, {}), note_result());
      } else {
        return upload_.read([self = shared_from_this()](const Result<std::string_view>& bytes) {
          bytes ? self->take_if_allowed(*bytes) : self->refuse(bytes.error());
        });
      }
    }
  }

 private:
  // A stream can go on for ever, and name a new filter at any time.
  void take_if_allowed(std::string_view bytes) {
    confirm_([self = shared_from_this(), bytes](const Result<Access>& access) {
      if (!access) return self->refuse(access.error());
      self->access_ = *access;
      self->take(bytes);
    });
  }

  void take(std::string_view bytes) {
    input_ = bytes;
    if (!bytes.empty()) return pump();
    if (const Result<void> whole = reader_.finish(); !whole) return refuse(whole.error());
    small_->flush([self = shared_from_this()] {
      self->reply_({.body = fmt::format(R"({{"results":[{}]}})", fmt::join(self->results_, ","))});
    });
  }

  // False if the pump is to stop, for now or for good.
  bool begin(const FilterStreamReader::Head& head) {
    options_.reset();
    // The last line of an export.
    if (head.fields.size() == 1 && head.fields.contains("next")) return true;
    const auto name = head.fields.find("name");
    if (name == head.fields.end() || !name->is_string()) {
      refuse(
          make_error(ErrorCode::invalid_request, "the line of filter {} has no name", results_.size() + 1));
      return false;
    }
    if (results_.size() == limits::request_filters) {
      refuse(make_error(ErrorCode::too_large, "a request may import {} filters; send the others in another",
                        limits::request_filters));
      return false;
    }
    name_ = name->get<std::string>();
    results_.emplace_back();
    Result<ImportOptions> options =
        check_name(name_).and_then([&] { return access_.allow_name(name_); }).and_then([&] {
          return options_in(head.fields, common_);
        });
    if (options && head.bytes == 0)
      options = fail(ErrorCode::invalid_request, "no file follows its line; give the file's size as bytes");
    if (!options) {
      note_result()(fail(options.error()));
      return true;
    }
    options_ = *options;
    if (head.bytes <= limits::small_file_bytes) return true;
    large_ = router_.imports().begin(name_, *options, router_.context(access_));
    small_->flush([self = shared_from_this()] { self->pump(); });
    return false;
  }

  void write_large(FilterStreamReader::Chunk chunk) {
    const Done<Description> ended = [self = shared_from_this()](const Result<Description>& made) {
      const std::shared_ptr<Import> import = std::exchange(self->large_, {});
      self->note_result()(
          made.map([&](const Description& filter) { return Arrival{filter.descriptor, import->aged()}; }));
      self->options_.reset();
      self->pump();
    };
    large_->write(chunk.bytes, [self = shared_from_this(), chunk, ended](const Result<void>& written) {
      if (!written) return ended(fail(written.error()));
      chunk.last ? self->large_->finish(ended) : self->pump();
    });
  }

  // For the latest filter.
  Done<Arrival> note_result() {
    // Results wait in memory, so one repeats no more than a name can hold.
    return [this, name = name_.substr(0, limits::name_bytes),
            at = results_.size() - 1](const Result<Arrival>& made) {
      AuditLine{access_, "import"}.add("name", name).write(made);
      Json result{{"name", name}};
      if (made) {
        result["id"] = id_text(made->descriptor.id);
        result["aged_seconds"] = std::chrono::floor<std::chrono::seconds>(made->aged).count();
        if (const auto& lost = made->descriptor.lost_keys_at) result["lost_keys_at"] = timestamp_text(*lost);
      } else {
        result.update(Json::parse(http::error_response(made.error()).body));
      }
      results_[at] = json_response(result).body;
    };
  }

  void refuse(const Error& error) const { reply_(http::error_response(error)); }

  Router& router_;
  http::Upload& upload_;
  Access access_;
  std::function<void(const Done<Access>&)> confirm_;
  http::Reply reply_;
  ImportOptions common_;
  std::shared_ptr<BulkImport> small_;
  FilterStreamReader reader_;
  std::string_view input_;
  std::vector<std::string> results_;

  // Of the latest filter. With no options, the rest of its file is passed over.
  std::string name_;
  std::optional<ImportOptions> options_;
  std::string file_;
  std::shared_ptr<Import> large_;
};

}  // namespace

Started export_filters(Call& call) {
  const Arguments& arguments = call.arguments;
  Result<std::uint64_t> limit = std::numeric_limits<std::uint64_t>::max();
  if (const std::string_view text = arguments.parameter("limit").value_or(""); !text.empty())
    limit = parse_whole_number("limit", text, 1, limits::capacity);
  if (!limit) return fail(limit.error());
  const auto source = std::make_shared<BulkExport>(
      call.router.shards(), call.router.lists(), std::string{arguments.parameter("prefix").value_or("")},
      std::string{arguments.parameter("after").value_or("")}, *limit, call.context.access);
  source->read(call.answer_with<std::vector<ExportedFilter>>(
      [source](const std::vector<ExportedFilter>& first) { return render_stream(source, first); }));
  return {};
}

Started import_filters(Call& call) {
  const auto overwrite = call.arguments.flag("overwrite", false);
  if (!overwrite) return fail(overwrite.error());
  const auto age = call.arguments.flag("age", true);
  if (!age) return fail(age.error());
  std::make_shared<StreamImport>(call, ImportOptions{.overwrite = *overwrite, .age = *age})->pump();
  return {};
}

}  // namespace bloomery::api
