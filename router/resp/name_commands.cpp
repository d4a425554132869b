#include <memory>

#include "router/resp/handlers.hpp"

namespace bloomery::resp {
namespace {

constexpr std::size_t names_at_once = 64;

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
  call.router.catalog().drop(name, call.context(), call.audit("drop", name).before(done));
}

void find_name(Call& call, const std::string& name, const Done<void>& done) {
  call.router.descriptors().look_up(name, call.context(),
                                    [done](const auto& found) { done(found.map([](const auto&) {})); });
}

void give_name(Call& call, const ReplaceOptions& options, const Done<Description>& done) {
  call.router.catalog().replace(call.name(2), call.name(1), options, call.context(),
                                call.audit("replace", call.words[2]).add("from", call.words[1]).before(done));
}

void refuse_rename(const Error& error, Writer& out) {
  error.code == ErrorCode::filter_not_found ? out.error("ERR no such key") : out.error(error);
}

}  // namespace

void del(Call& call) { count_names(call, std::make_shared<NameCount>(NameCount{drop_name})); }
void exists(Call& call) { count_names(call, std::make_shared<NameCount>(NameCount{find_name})); }

// One for all, since tools choose their commands by it, and those of a Bloom filter work on every type.
void type(Call& call) {
  find_name(call, call.name(), call.then([&out = call.out](const Result<void>& found) {
    if (failed_with(found, ErrorCode::filter_not_found)) return out.status("none");
    found ? out.status("MBbloom--") : out.error(found.error());
  }));
}

void rename(Call& call) {
  const auto reply = call.then(
      [&out = call.out](const auto& moved) { moved ? out.status("OK") : refuse_rename(moved.error(), out); });
  if (call.words[1] == call.words[2]) return find_name(call, call.name(), reply);
  give_name(call, {}, reply);
}

void renamenx(Call& call) {
  const bool itself = call.words[1] == call.words[2];
  const auto reply = call.then([&out = call.out, itself](const auto& moved) {
    if (!moved && !failed_with(moved, ErrorCode::filter_exists)) return refuse_rename(moved.error(), out);
    out.integer(moved && !itself ? 1 : 0);
  });
  if (itself) return find_name(call, call.name(), reply);
  give_name(call, {.overwrite = false}, reply);
}

}  // namespace bloomery::resp
