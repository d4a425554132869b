// Commands on all filters at once.

#include <fnmatch.h>

#include <boost/algorithm/string/replace.hpp>
#include <memory>
#include <utility>

#include "common/base/limits.hpp"
#include "router/resp/handlers.hpp"
#include "router/service/catalog/prefix_drop.hpp"

namespace bloomery::resp {
namespace {

constexpr std::size_t pattern_bytes = 4 * limits::name_bytes;
constexpr std::size_t keys_reply_bytes = 4 * limits::mib;
constexpr int flush_passes = 4;

class Pattern {
 public:
  [[nodiscard]] static Parsed<Pattern> read(std::string_view text) {
    if (text.size() <= pattern_bytes) return Pattern{text};
    return Refusal{fmt::format("ERR a pattern may have {} bytes at most", pattern_bytes)};
  }

  Pattern() = default;

  [[nodiscard]] bool fits(const std::string& name) const {
    return text_.find('\0') == text_.npos && fnmatch(text_.c_str(), name.c_str(), 0) == 0;
  }

  // Of all names that it fits.
  [[nodiscard]] std::string prefix() const { return text_.substr(0, text_.find_first_of("*?[\\")); }

 private:
  // In Redis only `^` turns a class round.
  explicit Pattern(std::string_view text) : text_(text) { boost::replace_all(text_, "[!", "[\\!"); }

  std::string text_ = "*";
};

struct ScanOptions {
  Pattern pattern;
  bool wants_filters = true;

  [[nodiscard]] bool match(const std::string& name) const { return wants_filters && pattern.fits(name); }
};

Parsed<ScanOptions> read_scan_options(Words words) {
  ScanOptions options;
  for (; words.size() >= 2; words = words.subspan(2)) {
    if (spells(words[0], "match")) {
      const Parsed<Pattern> pattern = Pattern::read(words[1]);
      if (!pattern) return Refusal{pattern.error()};
      options.pattern = *pattern;
    } else if (spells(words[0], "type")) {
      options.wants_filters = spells(words[1], "mbbloom--");
    } else if (spells(words[0], "count")) {
      // Only a hint, and every page costs a call to each shard.
      const auto count = to_integer(words[1]);
      if (!count || *count < 1) return Refusal{std::string{count ? syntax_error : not_an_integer}};
    } else {
      break;
    }
  }
  if (!words.empty()) return Refusal{std::string{syntax_error}};
  return options;
}

struct KeySearch {
  Pattern pattern;
  std::string after;
  Writer found;
  std::size_t names = 0;
};

void search_keys(Call& call, const std::shared_ptr<KeySearch>& search) {
  const auto on_page = [&call, search](const Result<FilterPage>& page) {
    if (!page) return call.out.error(page.error());
    for (const Descriptor& filter : page->filters) {
      const bool is_half_loaded = filter.filling && !filter.rebuild;  // which SCAN leaves out too
      if (is_half_loaded || !search->pattern.fits(filter.name)) continue;
      search->found.bulk(filter.name);
      ++search->names;
    }
    if (search->found.bytes.size() > keys_reply_bytes) {
      return call.out.error(
          fmt::format("ERR the names take over {} bytes; use SCAN, or a narrower pattern", keys_reply_bytes));
    }
    if (page->more) {
      search->after = page->filters.back().name;
      call.afterwards = [&call, search] { search_keys(call, search); };
    } else {
      call.out.array(search->names);
      call.out.bytes += search->found.bytes;
    }
  };
  call.router.lists().list({search->pattern.prefix(), search->after, limits::page_filters}, call.context(),
                           call.then(on_page));
}

// A pass may miss a filter that is renamed meanwhile, so only a count of 0 says that all are gone.
void flush_until_empty(Call& call, int passes) {
  const auto on_counted = [&call, passes](const Result<std::uint64_t>& left) {
    if (!left) return call.out.error(left.error());
    if (*left == 0) return call.out.status("OK");
    if (passes > 1) return flush_until_empty(call, passes - 1);
    call.out.error(make_error(ErrorCode::unavailable,
                              "{} filters are left, since others make or rename them meanwhile", *left));
  };
  drop_by_prefix(call.router.shards(), "", call.context(),
                 call.then([&call, on_counted](const Result<std::uint64_t>& dropped) {
                   AuditLine{call.client.access, "drop"}.add("prefix", "").write(dropped);
                   if (!dropped) return call.out.error(dropped.error());
                   call.router.lists().count(call.context(), call.then(on_counted));
                 }));
}

}  // namespace

void scan(Call& call) {
  const std::int64_t cursor = to_integer(call.words[1]).value_or(-1);
  if (cursor < 0) return call.out.error("ERR invalid cursor");
  const auto options = read_scan_options(call.words.subspan(2));
  if (!options) return call.out.error(options.error());
  const auto write = [&out = call.out, options = *options](Result<NamePage> page) {
    if (!page) return out.error(page.error());
    std::erase_if(page->names, [&](const std::string& name) { return !options.match(name); });
    out.array(2);
    out.bulk(std::to_string(page->next));
    out.array(page->names.size());
    for (const std::string& name : page->names) out.bulk(name);
  };
  call.router.lists().scan(static_cast<std::uint64_t>(cursor), limits::page_filters, call.context(),
                           call.then(write));
}

void dbsize(Call& call) {
  call.router.lists().count(call.context(), call.then([&out = call.out](const Result<std::uint64_t>& count) {
    count ? out.integer(static_cast<std::int64_t>(*count)) : out.error(count.error());
  }));
}

void keys(Call& call) {
  const Parsed<Pattern> pattern = Pattern::read(call.words[1]);
  if (!pattern) return call.out.error(pattern.error());
  search_keys(call, std::make_shared<KeySearch>(KeySearch{*pattern}));
}

// ASYNC waits too: a reply that came sooner would let a filter be seen after it.
void flush(Call& call) {
  const Words options = call.words.subspan(1);
  const bool known =
      options.empty() || (options.size() == 1 && (spells(options[0], "sync") || spells(options[0], "async")));
  known ? flush_until_empty(call, flush_passes) : call.out.error(syntax_error);
}

}  // namespace bloomery::resp
