#include "cli/client/transfer_command.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>

#include "cli/client/files.hpp"
#include "cli/client/manifest.hpp"
#include "cli/client/outcome.hpp"
#include "cli/client/progress.hpp"
#include "cli/client/router_client.hpp"
#include "common/base/limits.hpp"
#include "common/filter/export_file.hpp"

namespace bloomery {
namespace {

namespace fs = std::filesystem;

constexpr int backup_attempts = 3;  // for a filter that is replaced while it is read

// Checks the file as it passes, and gives its size. Guava's format has no checksum.
Result<std::uint64_t> save_filter(RouterClient& client, const std::string& name, const fs::path& path,
                                  bool guava = false) {
  OutputFile file;
  if (const Result<void> opened = file.open(path); !opened) return fail(opened.error());
  Progress progress{fmt::format("exporting {:?}", name), std::nullopt};
  filter::ExportReader reader;
  const auto take = [&](std::string_view bytes) {
    for (std::string_view rest = bytes; !guava && !rest.empty();) {
      if (std::holds_alternative<filter::ExportReader::Fault>(reader.read(rest))) break;
    }
    progress.advance(bytes.size());
    return file.write(bytes);
  };
  const std::string target = filter_path(name) + (guava ? "/export?format=guava" : "/export");
  if (const auto reply = client.ask({"GET", target}, take); !reply) return fail(reply.error());
  if (const auto fault = reader.finish(); fault && !guava)
    return fail(ErrorCode::unavailable, "as it arrived, {}", fault->message);
  return file.commit().map([&] { return progress.bytes(); });
}

// Gives the filter's description.
Result<Json> load_filter(RouterClient& client, const std::string& name, InputFile& file,
                         const TransferCommand& command) {
  Progress progress{fmt::format("importing {:?}", name), file.size()};
  const auto give = [&] {
    Result<std::string_view> bytes = file.read();
    if (bytes) progress.advance(bytes->size());
    return bytes;
  };
  const RouterRequest request{.method = "PUT",
                              .target = fmt::format("{}/import?overwrite={}{}", filter_path(name),
                                                    command.overwrite, command.guava ? "&format=guava" : ""),
                              .headers = {{"Content-Type", "application/octet-stream"}}};
  return client.upload(request, give).map([](const std::string& body) { return Json::parse(body); });
}

Result<Outcome> export_one(RouterClient& client, const TransferCommand& command) {
  return save_filter(client, command.name, command.path, command.guava).map([&](std::uint64_t bytes) {
    return Outcome{{{"name", command.name}, {"file", command.path.string()}, {"bytes", bytes}},
                   fmt::format("Exported {:?}: {}.", command.name, size_text(bytes))};
  });
}

Result<Outcome> import_one(RouterClient& client, const TransferCommand& command) {
  Result<InputFile> file = InputFile::open(command.path);
  if (!file) return fail(file.error());
  const Result<Json> filter = load_filter(client, command.name, *file, command);
  if (!filter && filter.error().code == ErrorCode::filter_exists) {
    return fail(ErrorCode::filter_exists, "the filter {:?} exists; --overwrite replaces it", command.name);
  }
  if (!filter) return fail(filter.error());
  return Outcome{*filter,
                 fmt::format("Imported {:?}. Keys: about {}.", command.name, filter->at("count").dump())};
}

bool holds_unfinished_backup(const fs::path& folder) {
  std::error_code unreadable;
  return std::ranges::any_of(fs::directory_iterator{folder, unreadable},
                             [](const fs::directory_entry& entry) {
                               return entry.path().filename().string().starts_with(manifest::file_name) &&
                                      entry.path().extension() == ".partial";
                             });
}

Result<void> prepare_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    return fail(ErrorCode::invalid_request, "cannot make {:?}: {}", folder.string(), error.message());
  // The root of a volume has one.
  const auto harmless = [](const fs::directory_entry& entry) {
    return entry.path().filename() == "lost+found";
  };
  if (std::ranges::all_of(fs::directory_iterator{folder}, harmless)) return {};
  return fail(ErrorCode::invalid_request, "{:?} {}; name a new or empty folder", folder.string(),
              holds_unfinished_backup(folder) ? "holds an unfinished backup" : "is not empty");
}

// Empty if the filter has been dropped since it was listed.
Result<std::optional<std::uint64_t>> back_up_filter(RouterClient& client, const std::string& name,
                                                    const fs::path& path) {
  for (int attempt = 1;; ++attempt) {
    const Result<std::uint64_t> bytes = save_filter(client, name, path);
    if (bytes) return *bytes;
    const auto& [code, message] = bytes.error();
    // A list shows U+FFFD for bytes that are not UTF-8, and such a filter is not gone.
    if (code == ErrorCode::filter_not_found && name.find("\uFFFD") == std::string::npos) return std::nullopt;
    if (code != ErrorCode::unavailable || attempt == backup_attempts) {
      return fail(ErrorCode::unavailable, "the backup is unfinished: {:?}: {}", name, message);
    }
  }
}

Result<Outcome> backup(RouterClient& client, const TransferCommand& command) {
  const auto list_after = [&client](const std::string& name) {
    return client.ask(
        {"GET", fmt::format("/v1/filters?limit={}&after={}", limits::page_filters, path_segment(name))});
  };
  Result<std::string> reply = list_after("");
  if (!reply) return fail(reply.error());
  OutputFile list;
  Result<void> written = prepare_folder(command.path)
                             .and_then([&] { return list.open(command.path / manifest::file_name); })
                             .and_then([&] { return list.write(manifest::first_line()); });
  std::uint64_t filters = 0;
  std::uint64_t total_bytes = 0;
  while (written) {
    const Json page = Json::parse(*reply);
    for (const Json& filter : page.at("filters")) {
      const std::string name = filter.at("name");
      const std::string file = manifest::file_for(filters + 1, name);
      const auto saved = back_up_filter(client, name, command.path / file);
      if (!saved) return fail(saved.error());
      if (!saved->has_value()) continue;
      const std::uint64_t bytes = **saved;
      const Json& expiry = filter.at("expires_at");
      written = list.write(
          manifest::line_for({name, file, bytes, expiry.is_null() ? "" : expiry.get<std::string>()}));
      if (!written) return fail(written.error());
      total_bytes += bytes;
      fmt::print(stderr, "{}: saved {:?}, {}\n", ++filters, name, size_text(bytes));
    }
    if (page.at("next").is_null()) break;
    reply = list_after(page.at("next"));
    if (!reply) return fail(ErrorCode::unavailable, "the backup is unfinished: {}", reply.error().message);
  }
  return written.and_then([&] { return list.write(manifest::last_line(filters)); })
      .and_then([&] { return list.commit(); })
      .map([&] {
        return Outcome{{{"filters", filters}, {"bytes", total_bytes}},
                       fmt::format("Backed up. Filters: {}. Size: {}.", filters, size_text(total_bytes))};
      });
}

Result<std::uint64_t> read_backup(const fs::path& folder,
                                  const std::function<Result<void>(const manifest::Item&)>& visit) {
  if (std::ifstream in{folder / manifest::file_name}) return manifest::read(in, visit);
  return fail(ErrorCode::invalid_request, "{:?} {}: it has no readable {}", folder.string(),
              holds_unfinished_backup(folder) ? "holds an unfinished backup"
                                              : "is not a backup, or an unfinished one",
              manifest::file_name);
}

Result<Json> restore_filter(RouterClient& client, const TransferCommand& command,
                            const manifest::Item& item) {
  Result<InputFile> file = InputFile::open(command.path / item.file);
  if (!file) return fail(file.error());
  if (file->size() != item.bytes) {
    return fail(ErrorCode::invalid_request, "{} has {} bytes, and had {}", item.file,
                file->size().value_or(0), item.bytes);
  }
  Result<Json> filter = load_filter(client, item.name, *file, command);
  if (!filter || item.expires_at.empty()) return filter;
  const std::string expiry = json_line({{"expires_at", item.expires_at}});
  const Result<std::string> set = client.ask({"PUT", filter_path(item.name) + "/expiry", expiry});
  if (!set) return fail(set.error().code, "it is restored, but will not expire: {}", set.error().message);
  return filter;
}

bool has_expired(const manifest::Item& item) {
  // Times in UTC sort as their texts do.
  const std::string now = fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(std::time(nullptr)));
  return !item.expires_at.empty() && item.expires_at < now;
}

Result<Outcome> restore(RouterClient& client, const TransferCommand& command) {
  const Result<std::uint64_t> total =
      read_backup(command.path, [](const manifest::Item&) { return Result<void>{}; });
  if (!total) return fail(total.error());
  std::uint64_t restored = 0;
  Json existing = Json::array();
  Json failed = Json::array();
  Json expired = Json::array();
  const auto visit = [&](const manifest::Item& item) -> Result<void> {
    std::string verdict = "restored";
    if (has_expired(item)) {
      expired.push_back(item.name);
      verdict = "has expired, and is left out";
    } else if (const Result<Json> filter = restore_filter(client, command, item)) {
      ++restored;
    } else if (const auto& [code, message] = filter.error(); code == ErrorCode::filter_exists) {
      existing.push_back(item.name);
      verdict = "exists, and is left as it is";
    } else if (code == ErrorCode::invalid_request) {
      failed.push_back({{"name", item.name}, {"message", message}});
      verdict = "failed: " + message;
    } else {
      return fail(ErrorCode::unavailable, "the restore stopped at {:?}: {}", item.name, message);
    }
    fmt::print(stderr, "{} of {}: {:?} {}\n", restored + existing.size() + failed.size() + expired.size(),
               *total, item.name, verdict);
    return {};
  };
  if (const auto done = read_backup(command.path, visit); !done) return fail(done.error());

  Outcome outcome{{{"restored", restored}, {"existing", existing}, {"failed", failed}},
                  fmt::format("Filters restored: {} of {}.", restored, *total)};
  if (!expired.empty()) {
    outcome.json["expired"] = expired;
    outcome.text += fmt::format(" Expired: {}.", expired.size());
  }
  if (!existing.empty()) {
    outcome.text += fmt::format(" Left as they are: {}; --overwrite replaces them.", existing.size());
    outcome.code = exit_code::name_in_use;
  }
  if (!failed.empty()) {
    outcome.text += fmt::format(" Failed: {}.", failed.size());
    outcome.code = exit_code::failure;
  }
  return outcome;
}

}  // namespace

int run_transfer_command(const TransferCommand& command) {
  constexpr std::array actions{export_one, import_one, backup, restore};  // in TransferAction's order
  const bool stdout_taken = command.action == TransferAction::export_filter && command.path == "-";
  RouterClient client{command};
  return report_outcome(command, stdout_taken ? stderr : stdout, [&] {
    return actions.at(static_cast<std::size_t>(command.action))(client, command);
  });
}

}  // namespace bloomery
