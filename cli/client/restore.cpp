#include <fstream>
#include <map>
#include <set>

#include "cli/client/backup_templates.hpp"
#include "cli/client/pack.hpp"
#include "cli/client/progress.hpp"
#include "cli/client/some_names.hpp"
#include "cli/client/transfer.hpp"
#include "cli/client/uploader.hpp"
#include "common/base/limits.hpp"
#include "router/http/json/timestamps.hpp"

namespace bloomery {
namespace {

// Of one request.
constexpr std::size_t restored_together = 4000;
constexpr std::uint64_t bytes_restored_together = 8 * limits::mib;

Result<manifest::Summary> read_backup(const std::filesystem::path& folder,
                                      const std::function<Result<void>(const manifest::Item&)>& visit) {
  if (std::ifstream in{folder / manifest::file_name}) return manifest::read(in, visit);
  return fail(ErrorCode::invalid_request, "{} {}: it has no readable {}", quote(folder.string()),
              holds_unfinished_backup(folder) ? "holds an unfinished backup"
                                              : "is not a backup, or an unfinished one",
              manifest::file_name);
}

bool has_expired(const manifest::Item& item) {
  // Times in UTC sort as their texts do.
  const std::string& at = item.times.expires_at;
  return !at.empty() && at < api::timestamp_text(boot_clock().unix_time() + 1s).substr(0, at.find('.'));
}

class Restore {
 public:
  Restore(RouterClient& client, const TransferCommand& command, Selection selection)
      : client_(client),
        command_(command),
        selection_(std::move(selection)),
        pack_(command.path),
        uploader_(client, command) {}

  Result<Outcome> run() {
    // The whole manifest is checked before anything changes.
    std::set<std::string> unknown = selection_.only();
    std::vector<manifest::Item> picked;
    const Result<manifest::Summary> summary = read_backup(command_.path, [&](const manifest::Item& item) {
      const bool is_named = unknown.erase(item.name) > 0;
      if (item.name.empty()) {
        if (selection_.only().empty()) unlisted_ = item.missing;
      } else if (selection_.takes(item.name)) {
        ++total_;
        if (is_named) picked.push_back(item);
      }
      return Result<void>{};
    });
    if (!summary) return fail(summary.error());
    if (!unknown.empty())
      return fail(ErrorCode::filter_not_found, "the backup has no filter {}", quote(*unknown.begin()));

    // A client that adds meanwhile must find its template.
    Outcome of_templates{Json::object()};
    restore_templates(client_, summary->templates, selection_, command_.overwrite, of_templates);
    if (total_ > few_filters) progress_.emplace("restoring", total_);
    const Result<void> restored = restore_filters(picked);
    progress_.reset();
    return restored.map([&] { return outcome(of_templates); });
  }

 private:
  Result<void> restore_filters(const std::vector<manifest::Item>& picked) {
    Result<void> going;
    for (const manifest::Item& item : picked) {
      if (going) going = visit(item);
    }
    if (selection_.only().empty()) {
      going = read_backup(command_.path, [this](const manifest::Item& item) {
                return !item.name.empty() && selection_.takes(item.name) ? visit(item) : Result<void>{};
              }).map([](const manifest::Summary& /*known*/) {});
    }
    return going.and_then([this] { return flush(); });
  }

  Result<void> visit(const manifest::Item& item) {
    if (!item.missing.empty())
      return note(item.name, fail(ErrorCode::invalid_request, "the backup lacks it: {}", item.missing));
    if (has_expired(item) && command_.expired != TransferCommand::Expired::restore) {
      expired_.add(item.name);
      return note(item.name, fmt::format("was to expire at {}, and is left out", item.times.expires_at));
    }
    Result<Upload> upload = upload_of(item);
    if (!upload) return note(item.name, fail(upload.error()));
    // A large file goes alone, so that no failure to read it touches the others.
    const bool alone = !upload->path.empty();
    if (Result<void> sent = alone ? flush() : Result<void>{}; !sent) return sent;
    batch_bytes_ += upload->bytes;
    batch_.push_back(*std::move(upload));
    const bool full = batch_.size() == restored_together || batch_bytes_ >= bytes_restored_together;
    return alone || full ? flush() : Result<void>{};
  }

  Result<Upload> upload_of(const manifest::Item& item) {
    Upload upload{item.name, item.times, item.bytes};
    if (has_expired(item) && command_.expired == TransferCommand::Expired::restore) {
      const std::optional<std::uint64_t> ttl = command_.expired_ttl_seconds;
      upload.times.expires_at =
          ttl ? api::timestamp_text(boot_clock().unix_time() + std::chrono::seconds{*ttl}) : "";
    }
    if (item.is_packed()) {
      return pack_.read(item).map([&upload](std::string contents) {
        upload.contents = std::move(contents);
        return std::move(upload);
      });
    }
    Result<InputFile> file = InputFile::open(command_.path / item.file);
    if (!file) return fail(file.error());
    if (file->size() != item.bytes) {
      return fail(ErrorCode::invalid_request, "{} has {} bytes, and had {}", item.file,
                  file->size().value_or(0), item.bytes);
    }
    if (item.bytes > limits::small_file_bytes) upload.path = command_.path / item.file;
    while (upload.path.empty() && upload.contents.size() < item.bytes) {
      const Result<std::string_view> bytes = file->read();
      if (!bytes) return fail(bytes.error());
      if (bytes->empty()) break;
      upload.contents += *bytes;
    }
    if (upload.path.empty()) upload.bytes = upload.contents.size();
    return upload;
  }

  Result<void> flush() {
    std::vector<Upload> batch = std::exchange(batch_, {});
    batch_bytes_ = 0;
    const std::vector<Result<Json>> results = uploader_.send(batch);
    for (std::size_t at = 0; at < batch.size(); ++at) {
      const std::string name = batch[at].name;
      if (Result<void> noted = note(name, settle(std::move(batch[at]), results[at])); !noted) return noted;
    }
    return {};
  }

  // Fails if the restore cannot go on.
  Result<void> note(const std::string& name, Result<std::string> verdict) {
    const bool tells = !progress_ || (!verdict && failed_.count < few_filters);
    if (!verdict) {
      const auto& [code, message] = verdict.error();
      if (code == ErrorCode::unavailable || code == ErrorCode::unauthorized)
        return fail(ErrorCode::unavailable, "the restore stopped at {}: {}", quote(name), message);
      if (failed_.add(name)) failures_.push_back({{"name", name}, {"message", message}});
      verdict = "failed: " + message;
    }
    ++visited_;
    if (tells)
      fmt::print(stderr, "{}{} of {}: {} {}\n", over_progress(), visited_, total_, quote(name), *verdict);
    if (progress_) progress_->advance_to_filter(visited_);
    return {};
  }

  // These give the words for what became of the filter.
  Result<std::string> settle(Upload upload, const Result<Json>& filter) {
    if (failed_with(filter, ErrorCode::filter_exists)) {
      if (command_.merge) return merge(std::move(upload));
      existing_.add(upload.name);
      return "exists, and is left as it is";
    }
    if (!filter) return fail(filter.error());
    ++restored_;
    return "restored" + expiry_text(upload) + remarks(*filter, upload.name);
  }

  // Filters of different seeds or sizes have no union. The backup's then stays, under a name of its own.
  Result<std::string> merge(Upload upload) {
    const std::string name = upload.name;
    const std::string& copy_name = upload.name += ".restored";
    const Result<Json> copy = uploader_.send({&upload, 1}).front();
    if (!copy) return fail(copy.error().code, "as {}: {}", quote(copy_name), copy.error().message);
    const std::string from = json_line({{"from", copy_name}});
    const auto merged = client_.ask({"POST", filter_path(name) + "/merge", from}, {}, merge_timeout);
    if (!merged) {
      beside_.add(name);
      return fmt::format("is restored as {}{}{}: {}", quote(copy_name), expiry_text(upload),
                         remarks(*copy, name), merged.error().message);
    }
    return client_.ask({"DELETE", filter_path(copy_name), {}, {only_filter(copy->at("id"))}})
        .map([&](const std::string&) {
          ++restored_;
          return "merged" + remarks(*copy, name);
        });
  }

  static std::string expiry_text(const Upload& upload) {
    return upload.times.expires_at.empty() ? "" : ", and expires at " + upload.times.expires_at;
  }

  std::string remarks(const Json& filter, const std::string& name) {
    std::string text;
    if (const std::string age = age_text(filter); !age.empty()) {
      if (aged_.size() < most_named) aged_[name] = filter.at("aged_seconds");
      latest_age_ = age;
      text += fmt::format("; aged by {}, the time since the backup", age);
    }
    if (const Json lost_at = filter.value("lost_keys_at", Json{}); lost_at.is_string()) {
      lossy_.add(name);
      text += "; it may have lost keys at " + lost_at.get<std::string>();
    }
    return text;
  }

  [[nodiscard]] Outcome outcome(const Outcome& of_templates) const {
    Outcome outcome{{{"restored", restored_}, {"existing", existing_.first}, {"failed", failures_}},
                    fmt::format("Filters restored: {} of {}.", restored_, total_)};
    for (const auto& [field, names] : {std::pair{"existing", &existing_},
                                       {"failed", &failed_},
                                       {"expired", &expired_},
                                       {"beside", &beside_}}) {
      if (names->count > most_named) outcome.json[fmt::format("{}_count", field)] = names->count;
    }
    if (!aged_.empty()) outcome.json["aged_seconds"] = aged_;
    if (total_ > few_filters && !aged_.empty())
      outcome.text +=
          fmt::format(" Rolling filters are aged by about {}, the time since the backup.", latest_age_);
    if (total_ > few_filters && lossy_.count > 0)
      outcome.text += fmt::format("\nMay have lost keys before the backup: {}.", lossy_.text());
    selection_.report(outcome);
    if (existing_.count > 0) {
      outcome.text += fmt::format(
          "\nIn use, and left without the backup's keys: {}. "
          "--merge keeps both sets of keys, and --overwrite only the backup's.",
          existing_.text());
      outcome.code = exit_code::name_in_use;
    }
    for (const std::string& name : beside_.first) outcome.json["beside"][name] = name + ".restored";
    if (beside_.count > 0) {
      outcome.text += fmt::format(
          "\n{} could not take the backup's keys, which are in {}{}. "
          "Check both, or add the newer keys to the second and replace the first with it.",
          beside_.text(), quote(beside_.first.front() + ".restored"), beside_.count > 1 ? " and so on" : "");
      outcome.code = exit_code::name_in_use;
    }
    if (expired_.count > 0) {
      outcome.json["expired"] = expired_.first;
      outcome.text += fmt::format("\nLeft out as expired: {}.", expired_.text());
      if (command_.expired == TransferCommand::Expired::fail) {
        outcome.text +=
            " An expiry may have been renewed since the backup: "
            "--expired 7d or --expired never restores them, and --expired skip accepts this.";
        outcome.code = exit_code::failure;
      }
    }
    if (failed_.count > 0) {
      outcome.text += fmt::format("\nFailed: {}.", failed_.text());
      outcome.code = exit_code::failure;
    }
    if (!unlisted_.empty()) {
      outcome.json["unlisted"] = unlisted_;
      outcome.text +=
          fmt::format("\nThe backup may lack filters, as not all could be listed: {}.", unlisted_);
      outcome.code = exit_code::failure;
    }
    outcome.json.update(of_templates.json);
    outcome.text += of_templates.text;
    if (outcome.code != exit_code::failure && of_templates.code != 0) outcome.code = of_templates.code;
    return outcome;
  }

  RouterClient& client_;
  const TransferCommand& command_;
  Selection selection_;
  PackReader pack_;
  Uploader uploader_;
  std::vector<Upload> batch_;
  std::uint64_t batch_bytes_ = 0;
  std::optional<Progress> progress_;  // in place of a line for each filter
  std::uint64_t total_ = 0;
  std::uint64_t visited_ = 0;
  std::uint64_t restored_ = 0;
  SomeNames existing_;
  SomeNames expired_;
  SomeNames beside_;  // whose copies could not be merged
  SomeNames lossy_;
  SomeNames failed_;
  Json failures_ = Json::array();
  std::map<std::string, std::uint64_t> aged_;
  std::string latest_age_;
  std::string unlisted_;
};

}  // namespace

Result<Outcome> restore_backup(RouterClient& client, const TransferCommand& command) {
  return Selection::of(command).and_then(
      [&](Selection selection) { return Restore{client, command, std::move(selection)}.run(); });
}

}  // namespace bloomery
