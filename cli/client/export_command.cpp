#include <cerrno>
#include <fstream>
#include <system_error>

#include "cli/client/fields.hpp"
#include "cli/client/progress.hpp"
#include "cli/client/transfer.hpp"
#include "common/filter/core/file_version.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/library/loaded_file.hpp"
#include "router/http/json/timestamps.hpp"

namespace bloomery {
namespace {

// A damaged export begins as a sound one does.
bool begins_as_export(std::string_view start, const TransferCommand& command) {
  const std::string_view mark = command.guava ? "\1" : filter::export_magic;
  return start.starts_with(mark) || mark.starts_with(start);
}

// The file that --if-changed may leave alone. None if it is missing, damaged or aged.
Result<std::optional<ExportedFile>> held_file(const TransferCommand& command) {
  namespace fs = std::filesystem;
  const std::string path = command.path.string();
  std::error_code unknown;
  if (!fs::exists(command.path, unknown)) return std::nullopt;
  if (!fs::is_regular_file(command.path, unknown))
    return fail(ErrorCode::invalid_request, "--if-changed needs a regular file, and {} is none", quote(path));
  Result<InputFile> file = InputFile::open(command.path);
  if (!file) return fail(file.error());

  filter::VersionedReader reader{format_of(command)};
  std::uint64_t size = 0;
  for (bool more = true; more;) {
    const Result<std::string_view> bytes = file->read();
    if (!bytes) return fail(bytes.error());
    if (size == 0 && !command.overwrite && !begins_as_export(*bytes, command)) {
      return fail(ErrorCode::invalid_request,
                  "the file {} exists, and is not an export in this format; --overwrite replaces it",
                  quote(path));
    }
    size += bytes->size();
    more = !bytes->empty() && reader.skim(*bytes);
  }
  if (reader.finish() || reader.has_aged(filter::file_time_now())) return std::nullopt;
  return ExportedFile{size, reader.version()};
}

Outcome export_outcome(const TransferCommand& command, const ExportedFile& file, bool changed) {
  const std::string version = filter::version_text(file.version);
  Outcome outcome{
      {{"name", command.name}, {"file", command.path.string()}, {"bytes", file.bytes}, {"version", version}},
      fmt::format("Exported {}: {}.", quote(command.name), size_text(file.bytes))};
  if (!command.if_changed) return outcome;
  outcome.json["changed"] = changed;
  if (!changed) outcome.text = fmt::format("{} is current.", quote(command.path.string()));
  outcome.text += fmt::format(" Version: {}.", version);
  return outcome;
}

Result<Outcome> export_if_changed(RouterClient& client, const TransferCommand& command) {
  const Result<std::optional<ExportedFile>> found = held_file(command);
  if (!found) return fail(found.error());
  const std::optional<ExportedFile>& held = *found;
  std::vector<RouterHeader> conditions;
  if (held) conditions.emplace_back("If-None-Match", "\"xxh3:" + filter::version_text(held->version) + '"');

  // Opened by the first byte, so that a poll that brings none leaves the folder untouched.
  std::optional<OutputFile> file;
  const auto write = [&](std::string_view bytes) -> Result<void> {
    if (file) return file->write(bytes);
    return file.emplace().open_in_place_of(command.path).and_then([&] { return file->write(bytes); });
  };
  const Result<std::optional<ExportedFile>> sent =
      receive_export(client, command, command.name, conditions, write);
  if (!sent) return fail(sent.error());
  // A router that cannot tell the version sends the file even so.
  const std::optional<ExportedFile>& fresh = *sent;
  if (held && (!fresh || fresh->version == held->version)) return export_outcome(command, *held, false);
  if (!fresh || !file) return fail(no_router(command));
  return file->commit().map([&] { return export_outcome(command, *fresh, true); });
}

Json time_field(std::optional<filter::FileTime> time) {
  return time ? Json(api::timestamp_text(*time)) : Json(nullptr);
}

Json description_of(const filter::LoadedFile& file, const TransferCommand& command) {
  const filter::Goal& goal = file.header.goal;
  Json json{{"file", command.path.string()},
            {"version", filter::version_text(file.version)},
            {"file_bytes", file.file_bytes},
            {"type", goal.kind().name()},
            {"layout", filter::name_of(goal.kind().layout())},
            {"capacity", goal.capacity},
            {"error_rate", goal.error_rate},
            {"grow", goal.grow},
            {"expansion", goal.stated_expansion()},
            {"partitions", goal.partitions},
            {"seed", file.header.seed},
            {"lost_keys_at", time_field(file.header.lost_keys_at)}};
  if (goal.kind().can(filter::Capability::rotate)) {
    json["window_seconds"] = goal.window_seconds;
    json["exported_at"] = time_field(file.header.exported_at);
  }
  json["count"] = file.filter.count();
  json["bytes"] = file.filter.bytes();
  json["estimated_error_rate"] = file.filter.estimated_error_rate();
  return json;
}

}  // namespace

Result<Outcome> export_one(RouterClient& client, const TransferCommand& command) {
  if (command.if_changed) return export_if_changed(client, command);
  OutputFile file;
  return file.open(command.path, command.overwrite)
      .and_then([&] { return download_filter(client, command, command.name, "", file); })
      .map([&](const ExportedFile& saved) { return export_outcome(command, saved, true); });
}

Result<Outcome> describe_export(RouterClient& /*client*/, const TransferCommand& command) {
  const std::string path = command.path.string();
  std::ifstream in{path == "-" ? "/dev/stdin" : path, std::ios::binary};
  if (!in) {
    const std::string cause = std::generic_category().message(errno);
    return fail(ErrorCode::invalid_request, "cannot read {}: {}", quote(path), cause);
  }
  try {
    return fields_of(json_line(description_of(filter::LoadedFile::read(in, format_of(command)), command)));
  } catch (const filter::FilterError& error) {
    return fail(ErrorCode::invalid_request, "--file {}: {}", quote(path), error.what());
  } catch (const std::bad_alloc&) {
    return fail(ErrorCode::out_of_memory, "--file {}: the filter does not fit in memory", quote(path));
  }
}

}  // namespace bloomery
