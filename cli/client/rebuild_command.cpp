#include <algorithm>
#include <deque>
#include <thread>

#include "cli/client/clients.hpp"
#include "cli/client/key_pipeline.hpp"
#include "cli/client/rebuild_lease.hpp"
#include "cli/client/shell_job.hpp"

namespace bloomery {
namespace {

// Null if there is no such filter.
Result<Json> describe_if_any(Caller& caller, const std::string& name) {
  const Result<std::string> body = caller.get(filter_path(name));
  if (failed_with(body, ErrorCode::filter_not_found)) return Json{};
  return body.map([](const std::string& text) { return Json::parse(text); });
}

// A capacity that suits the keys stays, since builds of one size and seed differ little. One that is a limit,
// or is for a window, is never lowered.
std::uint64_t capacity_for(std::uint64_t keys, const Json& filter, const TypedSettings& settings) {
  constexpr std::uint64_t least = 1000;
  const std::uint64_t fitting = std::max(least, keys + keys / 10);
  if (filter.is_null()) return fitting;
  const std::uint64_t present = filter.at("capacity");
  const bool is_chosen =
      filter.at("grow") == false || settings.contains("grow") || filter.contains("window_seconds");
  return keys <= present && (is_chosen || present <= 2 * fitting) ? present : fitting;
}

class RebuildRun {
 public:
  RebuildRun(const RebuildCommand& command, Caller& caller)
      : command_(command), loading_(static_cast<const KeyCommand&>(command)), caller_(caller) {}

  // Changes nothing, and finds what can be found to be wrong before the work begins.
  Result<void> prepare() {
    const Result<Json> filter = describe_if_any(caller_, command_.name);
    if (!filter) return fail(filter.error());
    before_ = *filter;
    return check_keep_as().and_then([this] { return check_no_adds(before_); }).and_then([this] {
      return read_ahead();
    });
  }

  Result<Outcome> run() {
    const Result<std::string> begun =
        caller_.write("POST", filter_path(command_.name) + "/rebuilds", settings_body(settings()));
    if (!begun) return fail(begun.error());
    RebuildLease lease{caller_, command_.name, Json::parse(*begun).at("id")};
    route_ = lease.add_route();
    loading_.operation.route = route_;

    const Result<void> loaded = (command_.exec.empty() ? load_lists(lease) : load_output(lease))
                                    .and_then([this] { return check_whole(); })
                                    .and_then(HeldSignals::check);
    if (!loaded) return give_up(lease, loaded.error(), false);
    const bool keeps = is_built(before_) && !command_.keep_as.empty();
    const Result<Json> filter = lease.commit(
        {{"allow_shrink", command_.allow_shrink}, {"keep_as", keeps ? Json(command_.keep_as) : Json{}}});
    if (!filter) return give_up(lease, filter.error(), true);

    std::string text = fmt::format("{} {}. Keys loaded: {}.", is_built(before_) ? "Rebuilt" : "Built",
                                   quote(command_.name), keys_);
    if (is_built(before_)) text += fmt::format(" It had about {}.", before_.at("count").dump());
    if (keeps) text += fmt::format(" The old filter is {}.", quote(command_.keep_as));
    Outcome outcome{*filter, text};
    outcome.json["keys_loaded"] = keys_;
    return outcome;
  }

 private:
  // A pipe stays open from the start. A regular file does not, since there may be thousands.
  struct List {
    std::filesystem::path path;
    std::optional<KeySource> pipe;
    std::uint64_t keys = 0;
  };

  [[nodiscard]] static bool is_built(const Json& filter) {
    return !filter.is_null() && !filter.value("filling", false);
  }

  Result<void> check_keep_as() {
    if (command_.keep_as.empty()) return {};
    return describe_if_any(caller_, command_.keep_as).and_then([this](const Json& other) -> Result<void> {
      if (other.is_null()) return {};
      return fail(ErrorCode::filter_exists,
                  "--keep-as: the filter {} exists; drop it first, or give another name",
                  quote(command_.keep_as));
    });
  }

  [[nodiscard]] Result<void> check_no_adds(const Json& filter) const {
    if (command_.lists.empty() || command_.discard_adds || filter.is_null()) return {};
    // All that a filter has taken since this command made it is kept.
    if (before_.is_null() && !is_built(filter)) return {};
    if (!filter.value("adds_since_build", true)) return {};
    return fail(
        ErrorCode::would_shrink,
        "{} has taken adds since it was last built, and the list may be older than they are. Read the "
        "source with --exec, which loses none, or give --discard-adds",
        quote(command_.name));
  }

  Result<void> read_ahead() {
    for (const std::filesystem::path& path : command_.lists) {
      List& list = lists_.emplace_back();
      list.path = path;
      KeySource& source = list.pipe.emplace(command_);
      const Result<std::uint64_t> keys = source.open(path).and_then([&] { return source.look_ahead(); });
      if (!keys) return fail(keys.error());
      list.keys = *keys;
      if (source.size()) list.pipe.reset();
    }
    return {};
  }

  [[nodiscard]] TypedSettings settings() const {
    TypedSettings settings = command_.settings;
    if (command_.keep_seed && !before_.is_null()) settings["seed"] = before_.at("seed").get<std::uint64_t>();
    const bool counted = !lists_.empty() &&
                         std::ranges::none_of(lists_, [](const List& list) { return list.pipe.has_value(); });
    if (counted && !settings.contains("like")) {
      std::uint64_t keys = 0;
      for (const List& list : lists_) keys += list.keys;
      settings.try_emplace("capacity", capacity_for(keys, before_, settings));
    }
    return settings;
  }

  Result<void> load_lists(RebuildLease& lease) {
    // Asked again, since only from the begin on does an add reach the new filter too.
    Result<void> going = describe_if_any(caller_, command_.name).and_then([this](const Json& now) {
      return check_no_adds(now);
    });
    const auto tend = [&] { return lease.tend(); };
    for (List& list : lists_) {
      if (going) going = list.pipe ? load(*list.pipe, tend) : load_file(list, tend);
    }
    return going;
  }

  Result<void> load_file(const List& list, const std::function<Result<void>()>& tend) {
    KeySource source{command_};
    const std::uint64_t expected = keys_ + list.keys;
    Result<void> loaded = source.open(list.path).and_then([&] { return load(source, tend); });
    if (!loaded || keys_ == expected) return loaded;
    return fail(ErrorCode::invalid_request, "{} changed while it was read; wait until it is written",
                source.name());
  }

  Result<void> load_output(RebuildLease& lease) {
    if (command_.settle >= 1s) {
      fmt::print(stderr, "waiting {} s for earlier adds to reach the source; see --settle\n",
                 command_.settle / 1s);
    }
    const Instant settled_at = boot_clock().now() + command_.settle;
    const Result<void> settled = wait_tending(lease, [&] { return boot_clock().now() >= settled_at; });
    Result<Pipe> pipe = settled.and_then(Pipe::open);
    if (!pipe) return fail(pipe.error());
    ShellJob job{{.output = fileno(pipe->write_end.get()), .may_prompt = true}};
    if (Result<void> started = job.start(command_.exec); !started) return started;
    pipe->write_end.reset();

    KeySource source{command_};
    source.open(InputFile{"the command's output", std::move(pipe->read_end)}, "the command's output");
    const auto unless_failed = [&] { return job.outcome().value_or(Result<void>{}); };
    return load(source, [&] { return lease.tend().and_then(unless_failed); })
        .and_then([&] { return wait_tending(lease, [&] { return job.outcome().has_value(); }); })
        .and_then(unless_failed)
        .map([&] { job.dismiss(); });
  }

  static Result<void> wait_tending(RebuildLease& lease, const std::function<bool()>& is_over) {
    Result<void> going = lease.tend();
    for (; going && !is_over(); going = lease.tend()) std::this_thread::sleep_for(10ms);
    return going;
  }

  Result<void> load(KeySource& source, const std::function<Result<void>()>& tend) {
    AnswerSink sink{loading_, source};
    Pipeline pipeline{loading_, caller_.sibling(), sink};
    Result<void> loaded = stream_keys(source, pipeline, tend);
    keys_ += sink.settled();
    if (source.is_within_a_line()) unfinished_ = source.name();
    return loaded;
  }

  // The router's guard sees neither an empty first build, nor the sign that a download leaves where it is
  // cut.
  [[nodiscard]] Result<void> check_whole() const {
    if (command_.allow_shrink) return {};
    if (keys_ == 0)
      return fail(ErrorCode::would_shrink, "the source has no keys; if that is right, give --allow-shrink");
    const std::uint64_t had = is_built(before_) ? before_.at("count").get<std::uint64_t>() : 0;
    if (unfinished_.empty() || keys_ >= had - had / 20) return {};
    return fail(
        ErrorCode::would_shrink,
        "{} looks cut: its last line has no end, and the source has {} keys where the filter has about "
        "{}. If it is whole, end that line or give --allow-shrink",
        unfinished_, keys_, had);
  }

  static tl::unexpected<Error> give_up(RebuildLease& lease, const Error& cause, bool tried_to_commit) {
    const Result<void> abandoned = lease.abandon();
    const bool unsure = !abandoned && tried_to_commit &&
                        (cause.code == ErrorCode::unavailable || cause.code == ErrorCode::not_found);
    const char* state = unsure ? "The new filter is whole, and may have been swapped in; see bloomery info"
                               : "Nothing was swapped in";
    return fail(cause.code, "{}. {}{}", cause.message, state,
                abandoned || abandoned.error().code == ErrorCode::not_found
                    ? ""
                    : ". The rebuild ends by itself in ten minutes, or with --abandon");
  }

  const RebuildCommand& command_;
  KeyCommand loading_;  // the same, aimed at the new filter
  std::string route_;
  Caller& caller_;
  Json before_;
  std::deque<List> lists_;
  std::uint64_t keys_ = 0;
  std::string unfinished_;  // a source whose last line has no end
};

Result<Outcome> abandon_rebuild(const RebuildCommand& command, Caller& caller) {
  const Result<std::string> body = caller.get(filter_path(command.name));
  if (!body) return fail(body.error());
  const Json id = Json::parse(*body).value("rebuild", Json{});
  const Json reply{{"name", command.name}, {"abandoned", id}};
  if (id.is_null()) return Outcome{reply, fmt::format("{} is not being rebuilt.", quote(command.name))};
  return RebuildLease{caller, command.name, id}.abandon().map(
      [&] { return Outcome{reply, fmt::format("Abandoned the rebuild of {}.", quote(command.name))}; });
}

}  // namespace

int run(const RebuildCommand& command) {
  return report_outcome_past_signals(command, [&](std::optional<HeldSignals>& signals) {
    Caller caller{command};
    if (command.abandon) return abandon_rebuild(command, caller);
    RebuildRun rebuild{command, caller};
    return rebuild.prepare().and_then([&] {
      signals.emplace();
      return rebuild.run();
    });
  });
}

}  // namespace bloomery
