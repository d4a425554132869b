#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/client/backup_entries.hpp"
#include "cli/client/backup_templates.hpp"
#include "cli/client/filter_pages.hpp"
#include "cli/client/pack.hpp"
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

// A later pass exports a page of its list together if it finds more new filters than this there.
constexpr std::size_t few_new_filters = 8;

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
// its id under any name. It holds in memory only a page of the list, and what has changed meanwhile.
class Backup {
 public:
  Backup(RouterClient& client, const TransferCommand& command, Selection selection)
      : client_(client), command_(command), selection_(std::move(selection)), pack_(command.path) {}

  Result<Outcome> run() {
    // Nothing is made for a router that is not there.
    Result<void> going = survey().and_then([&] { return prepare_folder(command_.path); });
    going = going.and_then([&] { return manifest_.open(command_.path / manifest::file_name); });
    while (going && !cut_short_ && pass_ < most_backup_passes &&
           (pass_ < lists_to_be_sure || !moved_.empty()))
      going = make_pass();
    progress_.reset();
    return going.and_then([this] { return finish(); });
  }

 private:
  using Entry = BackupEntry;

  // A filter that has lost its name, and is not saved.
  struct Moved {
    std::string name;
    int last_listed = 0;  // in this pass
  };

  // A name of the list or of the last pass, with what each has under it.
  struct Row {
    std::optional<ListedFilter> listed;
    std::optional<Entry> entry;
    bool unsaved = false;
  };

  Result<void> survey() {
    for (const std::string& name : selection_.only()) {
      const Result<ListedPage> page = list_page(client_, {name, "", 1});
      if (!page) return fail(page.error());
      if (page->filters.empty() || page->filters.front().item.name != name)
        return fail(ErrorCode::filter_not_found, "there is no filter {}", quote(name));
    }
    if (!selection_.only().empty()) return {};
    const Result<ListedPage> first = list_page(client_, {command_.prefix, "", few_filters});
    if (!first) return fail(first.error());
    packs_ = first->next && command_.packs;
    if (first->next) progress_.emplace("backing up", count_filters());
    return {};
  }

  // Only for a progress bar.
  std::optional<std::uint64_t> count_filters() {
    if (isatty(STDERR_FILENO) == 0) return std::nullopt;
    const Result<std::string> usage =
        client_.ask({"GET", "/v1/usage?prefix=" + path_segment(command_.prefix)});
    return usage ? std::optional{Json::parse(*usage).at("filters").get<std::uint64_t>()} : std::nullopt;
  }

  // With the files of those that are `wanted` in the pack. None if the filters must go one by one.
  Result<std::optional<ListedPage>> pack_page(const PageQuery& query,
                                              const std::function<bool(const std::string&)>& wanted) {
    Result<void> written;
    const auto take = [&](manifest::Item& item, std::string_view file) {
      return written = wanted(item.name) ? pack_.add(item, file) : Result<void>{};
    };
    for (int attempt = 0; packs_ && attempt < export_attempts; ++attempt) {
      Result<ListedPage> page = export_page(client_, query, take);
      if (page) return *std::move(page);
      if (!written)
        return fail(ErrorCode::unavailable, "the backup is unfinished: {}", written.error().message);
      if (page.error().code == ErrorCode::unavailable) continue;
      packs_ = false;
      fmt::print(stderr, "{}taking one filter at a time, which is slow: {}\n", over_progress(),
                 page.error().code == ErrorCode::not_found ? "the server is of the first release"
                                                           : page.error().message);
    }
    return std::nullopt;
  }

  Result<ListedPage> list_after(const std::string& after) {
    const std::set<std::string>& only = selection_.only();
    if (only.empty()) return list_page(client_, {command_.prefix, after, limits::page_filters});
    const std::string& name = *only.upper_bound(after);
    return list_page(client_, {name, "", 1}).map([&](ListedPage page) {
      std::erase_if(page.filters, [&name](const ListedFilter& other) { return other.item.name != name; });
      page.next = name == *only.rbegin() ? std::nullopt : std::optional{name};
      return page;
    });
  }

  Result<void> make_pass() {
    ++pass_;
    BackupEntries earlier = std::exchange(entries_, {});
    if (Result<void> opened = entries_.open(command_.path); !opened) return opened;
    for (std::optional<std::string> after = ""; after && !cut_short_;) {
      Result<std::optional<std::string>> next = take_page(*after, earlier);
      if (!next) return fail(next.error());
      after = *std::move(next);
    }
    while (earlier.peek() != nullptr) carry(earlier.take());
    std::erase_if(moved_, [this](const auto& one) {
      const Moved& moved = one.second;
      const bool gone = !cut_short_ && pass_ >= moved.last_listed + lists_to_be_sure;
      if (gone && unsaved_.contains(moved.name))
        fmt::print(stderr, "{}{} was dropped meanwhile\n", over_progress(), quote(moved.name));
      return gone;
    });
    return (pass_ > 1 ? earlier.rewind() : Result<void>{}).and_then([this] { return entries_.rewind(); });
  }

  // Gives the name after which the next page begins.
  Result<std::optional<std::string>> take_page(const std::string& after, BackupEntries& earlier) {
    Result<std::optional<ListedPage>> packed;
    if (pass_ == 1) {
      packed = pack_page({command_.prefix, after, limits::page_filters},
                         [this](const std::string& name) { return selection_.takes(name); });
    }
    if (!packed) return fail(packed.error());
    Result<ListedPage> page = *packed ? Result<ListedPage>{**std::move(packed)} : list_after(after);
    if (!page) {
      cut_short_ = page.error().message;
      return std::nullopt;
    }
    std::vector<Row> rows = join(page->filters, earlier);
    if (Result<void> added = pack_new_filters(rows, after); !added) return fail(added.error());
    for (Row& row : rows) {
      if (row.listed && !cut_short_) {
        if (Result<void> visited = visit(*row.listed, row); !visited) return fail(visited.error());
      }
      if (row.entry) carry(*row.entry);
      if (progress_) progress_->advance_to_filter(saved_);
    }
    return page->next;
  }

  std::vector<Row> join(std::vector<ListedFilter>& page, BackupEntries& earlier) {
    std::vector<Row> rows;
    for (ListedFilter& listed : page) {
      const std::string& name = listed.item.name;
      if (!selection_.takes(name)) continue;
      while (earlier.peek() != nullptr && earlier.peek()->item.name < name)
        rows.push_back({.entry = earlier.take()});
      Row row;
      if (earlier.peek() != nullptr && earlier.peek()->item.name == name) row.entry = earlier.take();
      // Later passes leave out new filters, or a busy server's backup would never end.
      const bool wanted = pass_ <= lists_to_be_sure || moved_.contains(listed.id) || vacated_.contains(name);
      row.unsaved = wanted && !(row.entry && row.entry->id == listed.id);
      row.listed = std::move(listed);
      rows.push_back(std::move(row));
    }
    return rows;
  }

  Result<void> pack_new_filters(std::vector<Row>& rows, const std::string& after) {
    if (pass_ == 1) return {};
    std::map<std::string, ListedFilter*> fresh;
    for (Row& row : rows) {
      if (row.unsaved && row.listed) fresh[row.listed->item.name] = &*row.listed;
    }
    if (fresh.size() <= few_new_filters) return {};
    Result<std::optional<ListedPage>> page =
        pack_page({command_.prefix, after, limits::page_filters},
                  [&fresh](const std::string& name) { return fresh.contains(name); });
    if (!page) return fail(page.error());
    ListedPage exported = std::move(*page).value_or(ListedPage{});
    for (ListedFilter& packed : exported.filters) {
      const auto found = fresh.find(packed.item.name);
      if (found != fresh.end() && found->second->id == packed.id) *found->second = std::move(packed);
    }
    return {};
  }

  void carry(const Entry& entry) {
    if (entry.pass < pass_) unlisted_ids_.try_emplace(entry.id, 0);
    entries_.write(entry);
  }

  Result<void> visit(ListedFilter& listed, Row& row) {
    std::optional<Entry>& entry = row.entry;
    const manifest::Times times = listed.item.times;
    if (row.unsaved && listed.item.is_packed()) {
      keep({listed.id, pass_, std::move(listed.item)}, entry);
    } else if (row.unsaved) {
      if (Result<void> saved = save(listed, entry); !saved) return saved;
    }
    if (!entry || entry->id != listed.id) return {};
    entry->pass = pass_;
    entry->item.times.expires_at = times.expires_at;
    entry->item.times.idle_seconds = times.idle_seconds;
    moved_.erase(listed.id);
    return {};
  }

  Result<manifest::Item> download(const ListedFilter& listed) {
    manifest::Item item = listed.item;
    item.file = manifest::file_for(files_ + 1, item.name);
    // A list lacks the time of the last add, and the first release has neither time.
    if (!item.times.created_at.empty() || item.times.idle_seconds != 0) {
      const auto description = client_.ask({"GET", filter_path(item.name), {}, {only_filter(listed.id)}});
      if (!description) return fail(description.error());
      item.times = manifest::times_in(Json::parse(*description));
    }
    OutputFile file;
    return file.open(command_.path / item.file)
        .and_then([&] { return download_filter(client_, command_, item.name, listed.id, file); })
        .map([&item](const ExportedFile& saved) {
          item.bytes = saved.bytes;
          return item;
        });
  }

  // Fails only if no other filter could be saved either.
  Result<void> save(const ListedFilter& listed, std::optional<Entry>& entry) {
    const std::string& name = listed.item.name;
    for (int attempt = 1;; ++attempt) {
      static_cast<void>(client_.take_refusal());
      Result<manifest::Item> item = download(listed);
      if (item) {
        ++files_;
        if (!progress_) fmt::print(stderr, "{}: saved {}, {}\n", files_, quote(name), size_text(item->bytes));
        keep({listed.id, pass_, *std::move(item)}, entry);
        return {};
      }
      const auto& [code, message] = item.error();
      if (code == ErrorCode::precondition_failed || code == ErrorCode::filter_not_found) {
        moved_[listed.id] = {name, pass_};
        vacated_.insert(name);
        if (!entry) unsaved_.insert(name);
        return {};
      }
      if (code == ErrorCode::filling) {
        if (!entry) filling_.insert(name);
        return {};
      }
      const bool is_local = code != ErrorCode::unavailable && client_.take_refusal().empty();
      if (is_local || code == ErrorCode::unauthorized)
        return fail(ErrorCode::unavailable, "the backup is unfinished: {}: {}", quote(name), message);
      if (code == ErrorCode::unavailable && attempt < export_attempts) continue;
      replace(entry, {listed.id, pass_, give_up(name, message)});
      if (const auto alive = client_.ask({"GET", "/healthz"}); !alive) cut_short_ = alive.error().message;
      return {};
    }
  }

  void keep(Entry saved, std::optional<Entry>& entry) {
    ++saved_;
    // The one that had the name may live on under another.
    if (entry) moved_[entry->id] = {saved.item.name, pass_ - 1};
    vacated_.erase(saved.item.name);
    replace(entry, std::move(saved));
  }

  void replace(std::optional<Entry>& entry, Entry with) {
    if (entry) discard(entry->item);
    unsaved_.erase(with.item.name);
    filling_.erase(with.item.name);
    entry = std::move(with);
  }

  static manifest::Item give_up(const std::string& name, const std::string& cause) {
    fmt::print(stderr, "{}{} is not saved: {}\n", over_progress(), quote(name), cause);
    return {.name = name, .missing = cause};
  }

  void discard(const manifest::Item& item) {
    if (!item.file.empty() && !item.is_packed()) obsolete_files_.push_back(item.file);
  }

  // Gives the lines that the manifest has beside the entries.
  std::vector<manifest::Item> gaps() {
    std::vector<manifest::Item> items;
    if (cut_short_) items.push_back({.missing = *cut_short_});
    for (const auto& [id, moved] : moved_) {
      if (unsaved_.erase(moved.name) > 0)
        items.push_back(give_up(moved.name, "it was renamed or replaced whenever it was read"));
    }
    return items;
  }

  // A filter that was saved under several names keeps the one that it had last.
  [[nodiscard]] bool is_superseded(const Entry& entry) const {
    const auto found = unlisted_ids_.find(entry.id);
    return found != unlisted_ids_.end() && entry.pass < found->second;
  }

  struct Totals {
    std::uint64_t filters = 0;
    std::uint64_t bytes = 0;
    std::vector<std::string> missing;
  };

  Result<Totals> write_manifest(const Json& templates) {
    const std::vector<manifest::Item> others = gaps();
    bool whole = others.empty();
    while (entries_.peek() != nullptr) {
      const Entry entry = entries_.take();
      whole = whole && entry.item.missing.empty();
      const auto latest = unlisted_ids_.find(entry.id);
      if (latest != unlisted_ids_.end() && entry.item.missing.empty())
        latest->second = std::max(latest->second, entry.pass);
    }
    Totals totals;
    std::uint64_t lines = 0;
    Result<void> written = entries_.rewind().and_then(
        [&] { return manifest_.write(manifest::first_line(whole, !pack_.empty(), templates)); });
    const auto write = [&](const manifest::Item& item) {
      if (written) written = manifest_.write(manifest::line_for(item));
      ++lines;
      totals.bytes += item.bytes;
      if (item.missing.empty()) {
        ++totals.filters;
      } else if (!item.name.empty()) {
        totals.missing.push_back(item.name);
      }
    };
    std::ranges::for_each(others, write);
    while (entries_.peek() != nullptr) {
      const Entry entry = entries_.take();
      is_superseded(entry) ? discard(entry.item) : write(entry.item);
    }
    if (written) written = entries_.rewind();
    if (written) written = manifest_.write(manifest::last_line(lines));
    if (written) written = pack_.commit();
    if (written) written = manifest_.commit();
    return written.map([&totals] { return std::move(totals); });
  }

  Result<Outcome> finish() {
    const Result<Json> templates =
        selection_.only().empty() ? fetch_templates(client_, selection_) : Json::array();
    if (!templates && !cut_short_) cut_short_ = "of the templates, " + templates.error().message;
    const Result<Totals> totals = write_manifest(templates.value_or(Json::array()));
    if (!totals) return fail(totals.error());
    for (const std::string& file : obsolete_files_) fs::remove(command_.path / file);

    const auto& [filters, bytes, missing] = *totals;
    const bool whole = missing.empty() && !cut_short_;
    Outcome outcome{
        {{"filters", filters}, {"bytes", bytes}},
        fmt::format("{} Filters: {}. Size: {}.", whole ? "Backed up." : "The backup is incomplete.", filters,
                    size_text(bytes)),
        whole ? 0 : exit_code::failure};
    if (templates && !templates->empty()) {
      outcome.json["templates"] = templates->size();
      outcome.text += fmt::format(" Templates: {}.", templates->size());
    }
    if (!missing.empty()) {
      outcome.json["missing"] = missing;
      outcome.text += fmt::format(" Not saved: {}.", names_text(missing));
    }
    if (!filling_.empty()) {
      outcome.json["filling"] = filling_;
      outcome.text += fmt::format(" Left out, as their first build is not committed: {}.",
                                  names_text({filling_.begin(), filling_.end()}));
    }
    if (cut_short_) {
      outcome.json["unlisted"] = *cut_short_;
      outcome.text += fmt::format(" Not every filter could be listed: {}.", *cut_short_);
    }
    selection_.report(outcome);
    return outcome;
  }

  RouterClient& client_;
  const TransferCommand& command_;
  Selection selection_;
  OutputFile manifest_;
  PackWriter pack_;
  bool packs_ = false;
  std::optional<Progress> progress_;  // in place of a line for each filter
  int pass_ = 0;
  std::uint64_t files_ = 0;
  std::uint64_t saved_ = 0;
  BackupEntries entries_;                    // by name
  std::map<std::string, int> unlisted_ids_;  // of entries that a list lacked, and the last pass that had each
  std::map<std::string, Moved> moved_;       // by id
  std::set<std::string> vacated_;            // the names that those had
  std::set<std::string> unsaved_;            // those of them that have no entry
  std::set<std::string> filling_;            // these have nothing to answer from yet, and so nothing to save
  std::vector<std::string> obsolete_files_;
  std::optional<std::string> cut_short_;  // why the list could not be gone through
};

}  // namespace

Result<Outcome> back_up(RouterClient& client, const TransferCommand& command) {
  return Selection::of(command).and_then(
      [&](Selection selection) { return Backup{client, command, std::move(selection)}.run(); });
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
