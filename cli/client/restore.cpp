#include <fmt/chrono.h>

#include <ctime>
#include <fstream>
#include <map>
#include <set>

#include "cli/client/manifest.hpp"
#include "cli/client/transfer.hpp"

namespace bloomery {
namespace {

// A merge is answered only at its end.
constexpr Duration merge_timeout = 1h;

Result<std::uint64_t> read_backup(const std::filesystem::path& folder,
                                  const std::function<Result<void>(const manifest::Item&)>& visit) {
  if (std::ifstream in{folder / manifest::file_name}) return manifest::read(in, visit);
  return fail(ErrorCode::invalid_request, "{} {}: it has no readable {}", quote(folder.string()),
              holds_unfinished_backup(folder) ? "holds an unfinished backup"
                                              : "is not a backup, or an unfinished one",
              manifest::file_name);
}

bool has_expired(const manifest::Item& item) {
  // Times in UTC sort as their texts do.
  const std::string soon = fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(std::time(nullptr) + 1));
  return !item.expires_at.empty() && item.expires_at < soon;
}

class Restore {
 public:
  Restore(RouterClient& client, const TransferCommand& command)
      : client_(client), command_(command), names_(command.names.begin(), command.names.end()) {}

  Result<Outcome> run() {
    std::set<std::string> unknown = names_;
    Result<std::uint64_t> read = read_backup(command_.path, [&](const manifest::Item& item) {
      unknown.erase(item.name);
      if (is_wanted(item) && !item.name.empty()) ++total_;
      return Result<void>{};
    });
    if (read && !unknown.empty())
      return fail(ErrorCode::filter_not_found, "the backup has no filter {}", quote(*unknown.begin()));
    if (read) read = read_backup(command_.path, [this](const manifest::Item& item) { return visit(item); });
    return read.map([this](std::uint64_t /*items*/) { return outcome(); });
  }

 private:
  [[nodiscard]] bool is_wanted(const manifest::Item& item) const {
    return names_.empty() || names_.contains(item.name);
  }

  Result<void> visit(const manifest::Item& item) {
    if (!is_wanted(item)) return {};
    if (item.name.empty()) {
      unlisted_ = item.missing;
      return {};
    }
    Result<std::string> verdict = restore(item);
    if (!verdict) {
      const auto& [code, message] = verdict.error();
      if (code == ErrorCode::unavailable || code == ErrorCode::unauthorized)
        return fail(ErrorCode::unavailable, "the restore stopped at {}: {}", quote(item.name), message);
      failed_.push_back({{"name", item.name}, {"message", message}});
      verdict = "failed: " + message;
    }
    fmt::print(stderr, "{} of {}: {} {}\n", ++visited_, total_, quote(item.name), *verdict);
    return {};
  }

  // These give the words for what became of the filter.
  Result<std::string> restore(const manifest::Item& item) {
    if (!item.missing.empty())
      return fail(ErrorCode::invalid_request, "the backup lacks it: {}", item.missing);
    if (has_expired(item) && command_.expired != TransferCommand::Expired::restore) {
      expired_.push_back(item.name);
      return fmt::format("was to expire at {}, and is left out", item.expires_at);
    }
    const Result<Json> filter = import_as(item.name, item);
    if (!filter && filter.error().code == ErrorCode::filter_exists) {
      if (command_.merge) return merge(item);
      existing_.push_back(item.name);
      return "exists, and is left as it is";
    }
    if (!filter) return fail(filter.error());
    return set_expiry(*filter, item).map([&](const std::string& expiry) {
      ++restored_;
      return "restored" + expiry + remarks(*filter, item);
    });
  }

  // Filters of different seeds or sizes have no union. The backup's then stays, under a name of its own.
  Result<std::string> merge(const manifest::Item& item) {
    const std::string copy_name = item.name + ".restored";
    const Result<Json> copy = import_as(copy_name, item);
    if (!copy) return fail(copy.error().code, "as {}: {}", quote(copy_name), copy.error().message);
    const std::string from = json_line({{"from", copy_name}});
    const auto merged = client_.ask({"POST", filter_path(item.name) + "/merge", from}, {}, merge_timeout);
    if (!merged) {
      beside_[item.name] = copy_name;
      return set_expiry(*copy, item).map([&](const std::string& expiry) {
        return fmt::format("is restored as {}{}{}: {}", quote(copy_name), expiry, remarks(*copy, item),
                           merged.error().message);
      });
    }
    return client_.ask({"DELETE", filter_path(copy_name), {}, {only_filter(copy->at("id"))}})
        .map([&](const std::string&) {
          ++restored_;
          return "merged" + remarks(*copy, item);
        });
  }

  Result<Json> import_as(const std::string& name, const manifest::Item& item) {
    Result<InputFile> file = InputFile::open(command_.path / item.file);
    if (!file) return fail(file.error());
    if (file->size() != item.bytes) {
      return fail(ErrorCode::invalid_request, "{} has {} bytes, and had {}", item.file,
                  file->size().value_or(0), item.bytes);
    }
    return upload_filter(client_, command_, name, *file);
  }

  Result<std::string> set_expiry(const Json& filter, const manifest::Item& item) {
    const bool anew = has_expired(item) && command_.expired == TransferCommand::Expired::restore;
    const std::optional<std::uint64_t> ttl = command_.expired_ttl_seconds;
    if (anew ? !ttl : item.expires_at.empty()) return "";
    const std::string body =
        json_line(anew ? Json{{"ttl_seconds", *ttl}} : Json{{"expires_at", item.expires_at}});
    const std::string name = filter.at("name");
    const auto set =
        client_.ask({"PUT", filter_path(name) + "/expiry", body, {only_filter(filter.at("id"))}});
    if (!set)
      return fail(set.error().code, "{} is restored, but will not expire: {}", quote(name),
                  set.error().message);
    return anew ? fmt::format(", and expires in {} s", *ttl) : ", and expires at " + item.expires_at;
  }

  std::string remarks(const Json& filter, const manifest::Item& item) {
    std::string text;
    if (const std::string age = age_text(filter); !age.empty()) {
      aged_[item.name] = filter.at("aged_seconds");
      text += fmt::format("; aged by {}, the time since the backup", age);
    }
    if (const Json lost_at = filter.value("lost_keys_at", Json{}); lost_at.is_string())
      text += "; it may have lost keys at " + lost_at.get<std::string>();
    return text;
  }

  [[nodiscard]] Outcome outcome() const {
    Outcome outcome{{{"restored", restored_}, {"existing", existing_}, {"failed", failed_}},
                    fmt::format("Filters restored: {} of {}.", restored_, total_)};
    if (!aged_.empty()) outcome.json["aged_seconds"] = aged_;
    if (!existing_.empty()) {
      outcome.text += fmt::format(
          "\nIn use, and left without the backup's keys: {}. "
          "--merge keeps both sets of keys, and --overwrite only the backup's.",
          names_text(existing_));
      outcome.code = exit_code::name_in_use;
    }
    for (const auto& [name, copy_name] : beside_) {
      outcome.json["beside"][name] = copy_name;
      outcome.text += fmt::format(
          "\n{} could not take the backup's keys, which are in {}. "
          "Check both, or add the newer keys to the second and replace the first with it.",
          quote(name), quote(copy_name));
      outcome.code = exit_code::name_in_use;
    }
    if (!expired_.empty()) {
      outcome.json["expired"] = expired_;
      outcome.text += fmt::format("\nLeft out as expired: {}.", names_text(expired_));
      if (command_.expired == TransferCommand::Expired::fail) {
        outcome.text +=
            " An expiry may have been renewed since the backup: "
            "--expired 7d or --expired never restores them, and --expired skip accepts this.";
        outcome.code = exit_code::failure;
      }
    }
    if (!failed_.empty()) {
      std::vector<std::string> names;
      for (const Json& failure : failed_) names.push_back(failure.at("name"));
      outcome.text += fmt::format("\nFailed: {}.", names_text(names));
      outcome.code = exit_code::failure;
    }
    if (!unlisted_.empty()) {
      outcome.json["unlisted"] = unlisted_;
      outcome.text +=
          fmt::format("\nThe backup may lack filters, as not all could be listed: {}.", unlisted_);
      outcome.code = exit_code::failure;
    }
    return outcome;
  }

  RouterClient& client_;
  const TransferCommand& command_;
  std::set<std::string> names_;
  std::uint64_t total_ = 0;
  std::uint64_t visited_ = 0;
  std::uint64_t restored_ = 0;
  std::vector<std::string> existing_;
  std::vector<std::string> expired_;
  std::map<std::string, std::string> beside_;  // the names of the copies that could not be merged
  std::map<std::string, std::uint64_t> aged_;
  Json failed_ = Json::array();
  std::string unlisted_;
};

}  // namespace

Result<Outcome> restore_backup(RouterClient& client, const TransferCommand& command) {
  return Restore{client, command}.run();
}

}  // namespace bloomery
