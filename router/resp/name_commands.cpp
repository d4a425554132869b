#include <fnmatch.h>

#include <memory>

#include "common/base/limits.hpp"
#include "router/resp/handlers.hpp"

namespace bloomery::resp {
namespace {

constexpr std::size_t names_at_once = 64;
constexpr std::size_t pattern_bytes = 4 * limits::name_bytes;

// Asks about each name of a command, and replies with how many had a filter.
struct NameCount {
  using Ask = void (*)(Call&, const std::string&, const Done<void>&);

  Ask ask;
  std::size_t next = 1;
  std::int64_t found = 0;
  std::optional<Error> error;
};

void count_names(Call& call, const std::shared_ptr<NameCount>& count) {
  if (count->error) return call.out.error(*count->error);
  if (count->next == call.words.size()) return call.out.integer(count->found);
  call.afterwards = [&call, count] { count_names(call, count); };
  const std::size_t end = std::min(count->next + names_at_once, call.words.size());
  for (; count->next < end; ++count->next) {
    count->ask(call, call.name(count->next), call.then([count](const Result<void>& result) {
      if (result) ++count->found;
      if (!result && !failed_with(result, ErrorCode::filter_not_found)) count->error = result.error();
    }));
  }
}

void drop_name(Call& call, const std::string& name, const Done<void>& done) {
  call.router.catalog().drop(name, call.context(), done);
}

void find_name(Call& call, const std::string& name, const Done<void>& done) {
  call.router.descriptors().look_up(name, call.context(),
                                    [done](const auto& found) { done(found.map([](const auto&) {})); });
}

void refuse_rename(const Error& error, Writer& out) {
  error.code == ErrorCode::filter_not_found ? out.error("ERR no such key") : out.error(error);
}

struct ScanOptions {
  std::string pattern = "*";
  bool wants_filters = true;

  [[nodiscard]] bool match(const std::string& name) const {
    return wants_filters && pattern.find('\0') == pattern.npos &&
           fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  }
};

Parsed<ScanOptions> read_scan_options(Words words) {
  ScanOptions options;
  for (; words.size() >= 2; words = words.subspan(2)) {
    if (spells(words[0], "match")) {
      if (words[1].size() > pattern_bytes)
        return Refusal{fmt::format("ERR a pattern may have {} bytes at most", pattern_bytes)};
      options.pattern = words[1];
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

}  // namespace

void del(Call& call) { count_names(call, std::make_shared<NameCount>(NameCount{drop_name})); }
void exists(Call& call) { count_names(call, std::make_shared<NameCount>(NameCount{find_name})); }

void type(Call& call) {
  find_name(call, call.name(), call.then([&out = call.out](const Result<void>& found) {
    if (failed_with(found, ErrorCode::filter_not_found)) return out.status("none");
    found ? out.status("MBbloom--") : out.error(found.error());
  }));
}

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

void rename(Call& call) {
  const auto reply = call.then(
      [&out = call.out](const auto& moved) { moved ? out.status("OK") : refuse_rename(moved.error(), out); });
  if (call.words[1] == call.words[2]) return find_name(call, call.name(), reply);
  call.router.catalog().replace(call.name(2), call.name(1), {}, call.context(), reply);
}

void renamenx(Call& call) {
  const bool itself = call.words[1] == call.words[2];
  const auto reply = call.then([&out = call.out, itself](const auto& moved) {
    if (!moved && !failed_with(moved, ErrorCode::filter_exists)) return refuse_rename(moved.error(), out);
    out.integer(moved && !itself ? 1 : 0);
  });
  if (itself) return find_name(call, call.name(), reply);
  call.router.catalog().replace(call.name(2), call.name(1), {.overwrite = false}, call.context(), reply);
}

}  // namespace bloomery::resp
