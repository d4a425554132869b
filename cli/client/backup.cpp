#include <algorithm>
#include <map>
#include <set>

#include "cli/client/manifest.hpp"
#include "cli/client/progress.hpp"
#include "cli/client/transfer.hpp"
#include "common/base/limits.hpp"

namespace bloomery {
namespace {

namespace fs = std::filesystem;

// The shards are not listed at one moment, so a list can miss a filter that is renamed in between. It takes
// this many to trust that there is no other filter, or that one is gone.
constexpr int lists_to_be_sure = 2;
constexpr int most_backup_passes = 8;
constexpr int export_attempts = 3;

Result<void> prepare_folder(const fs::path& folder) {
  if (Result<void> made = make_private_folder(folder); !made) return made;
  // The root of a volume has one.
  const auto harmless = [](const fs::directory_entry& entry) {
    return entry.path().filename() == "lost+found";
  };
  if (!std::ranges::all_of(fs::directory_iterator{folder}, harmless)) {
    return fail(ErrorCode::invalid_request, "{} {}; name a new or empty folder", quote(folder.string()),
                holds_unfinished_backup(folder) ? "holds an unfinished backup" : "is not empty");
  }
  // Another user's folder stays as it is. The files in it are private even so.
  std::error_code not_ours;
  fs::permissions(folder, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, not_ours);
  return {};
}

// Passes over the list of filters until each has been saved, has failed, or is surely gone. A filter keeps
// its id under any name.
class Backup {
 public:
  Backup(RouterClient& client, const TransferCommand& command) : client_(client), command_(command) {}

  Result<Outcome> run() {
    // Nothing is made for a router that is not there.
    Result<void> going =
        list_after("", 1).and_then([&](const Json&) { return prepare_folder(command_.path); });
    going = going.and_then([&] { return manifest_.open(command_.path / manifest::file_name); });
    while (going && !cut_short_ && pass_ < most_backup_passes &&
           (pass_ < lists_to_be_sure || !moved_.empty()))
      going = make_pass();
    if (!going) return fail(going.error());
    for (const auto& [id, moved] : moved_) {
      if (!entries_.contains(moved.name))
        give_up(moved.name, id, "it was renamed or replaced whenever it was read");
    }
    return finish();
  }

 private:
  struct Entry {
    std::string id;
    manifest::Item item;
  };

  // A filter that has lost its name, and is not saved.
  struct Moved {
    std::string name;
    int last_listed = 0;  // in this pass
  };

  Result<Json> list_after(const std::string& name, std::uint32_t limit) {
    return client_.ask({"GET", fmt::format("/v1/filters?limit={}&after={}", limit, path_segment(name))})
        .map([](const std::string& body) { return Json::parse(body); });
  }

  Result<void> make_pass() {
    ++pass_;
    for (std::string after; !cut_short_;) {
      const Result<Json> page = list_after(after, limits::page_filters);
      if (!page) {
        cut_short_ = page.error().message;
        break;
      }
      for (const Json& filter : page->at("filters")) {
        if (Result<void> visited = visit(filter); !visited || cut_short_) return visited;
      }
      if (page->at("next").is_null()) break;
      after = page->at("next");
    }
    std::erase_if(moved_, [this](const auto& one) {
      const Moved& moved = one.second;
      const bool gone = !cut_short_ && pass_ >= moved.last_listed + lists_to_be_sure;
      if (gone && !entries_.contains(moved.name))
        fmt::print(stderr, "{} was dropped meanwhile\n", quote(moved.name));
      return gone;
    });
    return {};
  }

  Result<void> visit(const Json& filter) {
    const std::string name = filter.at("name");
    const std::string id = filter.at("id");
    // Later passes leave out new filters, or a busy server's backup would never end.
    const bool wanted = pass_ <= lists_to_be_sure || moved_.contains(id) || vacated_.contains(name);
    const auto is_there = [&] { return entries_.contains(name) && entries_.at(name).id == id; };
    if (wanted && !is_there()) {
      if (Result<void> saved = save(name, id); !saved) return saved;
    }
    const Json& expiry = filter.at("expires_at");
    if (is_there()) entries_.at(name).item.expires_at = expiry.is_null() ? "" : expiry.get<std::string>();
    return {};
  }

  // Fails only if no other filter could be saved either.
  Result<void> save(const std::string& name, const std::string& id) {
    const std::string file_name = manifest::file_for(files_ + 1, name);
    for (int attempt = 1;; ++attempt) {
      OutputFile file;
      static_cast<void>(client_.take_refusal());
      const Result<std::uint64_t> bytes = file.open(command_.path / file_name).and_then([&] {
        return download_filter(client_, command_, name, id, file).map(&ExportedFile::bytes);
      });
      if (bytes) {
        fmt::print(stderr, "{}: saved {}, {}\n", ++files_, quote(name), size_text(*bytes));
        keep({id, {name, file_name, *bytes}});
        return {};
      }
      const auto& [code, message] = bytes.error();
      if (code == ErrorCode::precondition_failed || code == ErrorCode::filter_not_found) {
        if (!names_.contains(id)) moved_[id] = {name, pass_};
        vacated_.insert(name);
        return {};
      }
      if (code == ErrorCode::filling) {
        filling_.insert(name);
        return {};
      }
      const bool is_local = code != ErrorCode::unavailable && client_.take_refusal().empty();
      if (is_local || code == ErrorCode::unauthorized)
        return fail(ErrorCode::unavailable, "the backup is unfinished: {}: {}", quote(name), message);
      if (code == ErrorCode::unavailable && attempt < export_attempts) continue;
      give_up(name, id, message);
      moved_.erase(id);
      if (const auto alive = client_.ask({"GET", "/healthz"}); !alive) cut_short_ = alive.error().message;
      return {};
    }
  }

  // In place of the filter that had the name, and of this one's copy under another name.
  void keep(Entry entry) {
    const std::string name = entry.item.name;
    if (const auto former = names_.find(entry.id); former != names_.end())
      discard(std::string{former->second});
    // The one that had the name may live on under another.
    if (entries_.contains(name)) moved_[entries_.at(name).id] = {name, pass_ - 1};
    discard(name);
    moved_.erase(entry.id);
    vacated_.erase(name);
    names_[entry.id] = name;
    entries_[name] = std::move(entry);
  }

  void give_up(const std::string& name, const std::string& id, const std::string& cause) {
    fmt::print(stderr, "{} is not saved: {}\n", quote(name), cause);
    discard(name);
    entries_[name] = {id, {.name = name, .missing = cause}};
  }

  void discard(const std::string& name) {
    const auto entry = entries_.extract(name);
    if (!entry || entry.mapped().item.file.empty()) return;
    names_.erase(entry.mapped().id);
    obsolete_files_.push_back(entry.mapped().item.file);
  }

  Result<Outcome> finish() {
    if (cut_short_) entries_[""].item.missing = *cut_short_;
    std::uint64_t filters = 0;
    std::uint64_t bytes = 0;
    std::vector<std::string> missing;
    const bool whole =
        std::ranges::all_of(entries_, [](const auto& one) { return one.second.item.missing.empty(); });
    Result<void> written = manifest_.write(manifest::first_line(whole));
    for (const auto& [name, entry] : entries_) {
      if (written) written = manifest_.write(manifest::line_for(entry.item));
      bytes += entry.item.bytes;
      if (entry.item.missing.empty()) {
        ++filters;
      } else if (!name.empty()) {
        missing.push_back(name);
      }
    }
    if (written) written = manifest_.write(manifest::last_line(entries_.size()));
    if (written) written = manifest_.commit();
    if (!written) return fail(written.error());
    for (const std::string& file : obsolete_files_) fs::remove(command_.path / file);

    Outcome outcome{
        {{"filters", filters}, {"bytes", bytes}},
        fmt::format("{} Filters: {}. Size: {}.", whole ? "Backed up." : "The backup is incomplete.", filters,
                    size_text(bytes)),
        whole ? 0 : exit_code::failure};
    if (!missing.empty()) {
      outcome.json["missing"] = missing;
      outcome.text += fmt::format(" Not saved: {}.", names_text(missing));
    }
    std::erase_if(filling_, [this](const std::string& name) { return entries_.contains(name); });
    if (!filling_.empty()) {
      outcome.json["filling"] = filling_;
      outcome.text += fmt::format(" Left out, as their first build is not committed: {}.",
                                  names_text({filling_.begin(), filling_.end()}));
    }
    if (cut_short_) {
      outcome.json["unlisted"] = *cut_short_;
      outcome.text += fmt::format(" Not every filter could be listed: {}.", *cut_short_);
    }
    return outcome;
  }

  RouterClient& client_;
  const TransferCommand& command_;
  OutputFile manifest_;
  int pass_ = 0;
  std::uint64_t files_ = 0;
  std::map<std::string, Entry> entries_;      // by name
  std::map<std::string, std::string> names_;  // of the saved filters, by id
  std::map<std::string, Moved> moved_;        // by id
  std::set<std::string> vacated_;             // the names that those had
  std::set<std::string> filling_;             // these have nothing to answer from yet, and so nothing to save
  std::vector<std::string> obsolete_files_;
  std::optional<std::string> cut_short_;  // why the list could not be gone through
};

}  // namespace

Result<Outcome> back_up(RouterClient& client, const TransferCommand& command) {
  return Backup{client, command}.run();
}

bool holds_unfinished_backup(const fs::path& folder) {
  std::error_code unreadable;
  return std::ranges::any_of(fs::directory_iterator{folder, unreadable},
                             [](const fs::directory_entry& entry) {
                               return entry.path().filename().string().starts_with(manifest::file_name) &&
                                      entry.path().extension() == ".partial";
                             });
}

}  // namespace bloomery
