#include "tests/simulation/rebuilder.hpp"

#include <algorithm>
#include <utility>

#include "tests/simulation/either_route.hpp"

namespace bloomery::sim {
namespace {

constexpr const char* rebuilt_name = "rebuilt";
constexpr std::size_t most_rebuild_requests = 8;
constexpr std::size_t most_rebuilt_keys = 500;

}  // namespace

void Rebuilder::run_for(Duration span) {
  if (keys_.empty()) {
    for (first_rows_ = random_.between(1, 40); table_.size() < first_rows_;) {
      table_.push_back(new_key());
      keys_.back().acknowledged = true;
    }
    plan();
  }
  end_ = world_.now() + span;
  act();
}

void Rebuilder::act() {
  if (world_.now() >= end_) return;
  world_.after(random_.between(0ms, random_.percent(70) ? 3ms : 200ms), [this] { act(); });
  if (!stepping_ && random_.percent(50)) take_step();
  if (in_flight_ >= most_rebuild_requests) return;
  if (random_.percent(30) || keys_.size() > most_rebuilt_keys) return read(false);
  if (random_.percent(10)) return add({table_[random_.below(table_.size())]}, false);
  std::vector<std::size_t> numbers(random_.between(1, 4));
  for (std::size_t& number : numbers) number = new_key();
  const bool races = random_.percent(20);
  add(numbers, !races);
  if (races) add(numbers, false);
}

void Rebuilder::take_step() {
  stepping_ = true;
  switch (stage_) {
    case Stage::begin:
      return begin();
    case Stage::find_stray:
      return find_stray();
    case Stage::settle:
      if (!open_adds_.empty() && *open_adds_.begin() < attempt_.first_mirrored_add)
        return end_step(Stage::settle);
      attempt_.snapshot = table_.size();
      return end_step(Stage::load);
    case Stage::load:
      return load();
    case Stage::commit:
      return commit();
    case Stage::check_kept:
      return check_kept();
    case Stage::abandon:
      return abandon();
  }
}

void Rebuilder::end_step(Stage next) {
  if (next == Stage::begin && stage_ != Stage::begin) plan();
  stage_ = next;
  stepping_ = false;
}

void Rebuilder::plan() {
  const bool too_small = built_ && random_.percent(10);
  const filter::Goal goal{.capacity = random_.one_of<std::uint64_t>({2, 30}),
                          .error_rate = limits::min_error_rate,
                          .grow = !too_small,
                          .partitions = random_.one_of<std::uint32_t>({1, 1, 2, 5}),
                          .kind_id = cluster_.some_growing_kind()};
  const auto some_id = [this] { return random_.percent(60) ? RetryId{{random_.next(), 7}} : std::nullopt; };
  attempt_ = {.begin_id = some_id(),
              .commit_id = some_id(),
              .settings = {.goal = too_small ? goal : cluster_.perhaps_splitting(goal, 15)},
              .keep_as = built_ && random_.percent(30) ? fmt::format("kept{:x}", random_.next()) : ""};
}

void Rebuilder::begin() {
  const auto done = [this](const Result<RebuildId>& begun) {
    --in_flight_;
    world_.trace("client", "begin a rebuild: {}", begun ? "done" : begun.error().message);
    if (!begun) return end_step(failed_with(begun, ErrorCode::rebuilding) ? Stage::find_stray : Stage::begin);
    attempt_.id = *begun;
    attempt_.first_mirrored_add = adds_made_;
    end_step(Stage::settle);
  };
  ask([this, done](Router& router) {
    router.rebuilds().begin(
        rebuilt_name, [settings = attempt_.settings](const filter::Goal* /*goal*/) { return settings; },
        test::writer(router, attempt_.begin_id), done);
  });
}

// A begin whose reply was lost.
void Rebuilder::find_stray() {
  ask([this](Router& router) {
    router.descriptors().look_up(rebuilt_name, test::writer(router),
                                 [this](const Result<SharedDescriptor>& found) {
                                   --in_flight_;
                                   attempt_.id = found ? (*found)->rebuild_id() : 0;
                                   end_step(attempt_.id != 0 ? Stage::abandon : Stage::begin);
                                 });
  });
}

void Rebuilder::load() {
  if (random_.percent(4)) return end_step(Stage::abandon);
  if (attempt_.loaded == attempt_.snapshot)
    return end_step(attempt_.settings.goal.grow ? Stage::commit : Stage::abandon);
  const std::size_t end = std::min(attempt_.snapshot, attempt_.loaded + random_.between(1, 300));
  const Views views = rows(attempt_.loaded, end);
  const auto done = [this, views, end](const KeyResult& result) {
    --in_flight_;
    if (!result.error) attempt_.loaded = end;
    const ErrorCode code = result.error.value_or(Error{}).code;
    if (code == ErrorCode::not_found) world_.count("rebuild: ended by its successor");
    end_step(code == ErrorCode::not_found || code == ErrorCode::filter_full ? Stage::abandon : Stage::load);
  };
  ask([this, views, done](Router& router) {
    router.rebuilds().add(rebuilt_name, attempt_.id, *views, test::writer(router), done);
  });
}

void Rebuilder::commit() {
  commit_sent_ = true;
  const auto done = [this](const Result<Description>& result) {
    --in_flight_;
    world_.trace("client", "commit a rebuild: {}", result ? "done" : result.error().message);
    if (!result) return end_step(failed_with(result, ErrorCode::not_found) ? Stage::abandon : Stage::commit);
    world_.count(std::exchange(built_, true) ? "rebuild: committed" : "rebuild: committed a first build");
    end_step(attempt_.keep_as.empty() ? Stage::begin : Stage::check_kept);
    read(false);
  };
  ask([this, done](Router& router) {
    router.rebuilds().commit(rebuilt_name, attempt_.id, {.allow_shrink = true, .keep_as = attempt_.keep_as},
                             test::writer(router, attempt_.commit_id), done);
  });
  // So that some adds meet the swap.
  for (int adds = 0; adds < 3; ++adds) {
    world_.after(random_.between(0ms, 15ms), [this] {
      if (world_.now() < end_ && in_flight_ < 2 * most_rebuild_requests) add({new_key(), new_key()}, true);
    });
  }
}

void Rebuilder::check_kept() {
  const Views views = rows(0, attempt_.snapshot);
  ask([this, views](Router& router) {
    check_by_either_route(router, attempt_.keep_as, *views, [this, views, &router](const auto& result) {
      require(!failed_with(result, ErrorCode::filter_not_found), "a filter that was to be kept is gone");
      require(!result || std::ranges::count(*result, filter::Answer::no) == 0,
              "an acknowledged key is absent from a filter that was kept");
      world_.count("rebuild: kept the old filter");
      router.catalog().drop(attempt_.keep_as, test::writer(router), [this](const Result<void>& /*dropped*/) {
        --in_flight_;
        end_step(Stage::begin);
      });
    });
  });
}

void Rebuilder::abandon() {
  ask([this](Router& router) {
    router.rebuilds().abandon(
        rebuilt_name, attempt_.id, test::writer(router), [this](const Result<void>& ended) {
          --in_flight_;
          if (ended) world_.count("rebuild: abandoned");
          end_step(ended || failed_with(ended, ErrorCode::not_found) ? Stage::begin : Stage::abandon);
        });
  });
}

void Rebuilder::add(const std::vector<std::size_t>& numbers, bool alone) {
  const auto views = std::make_shared<std::vector<std::string_view>>();
  for (const std::size_t number : numbers) views->push_back(keys_[number].text);
  const bool known = keys_[numbers.front()].acknowledged;
  const auto done = [=, this, serial = adds_made_, was_built = built_](const KeyResult& result) {
    --in_flight_;
    open_adds_.erase(serial);
    world_.trace("client", "add {} to the rebuilt filter: {}", views->front(),
                 result.error ? result.error->message : "done");
    const ErrorCode code = result.error.value_or(Error{}).code;
    require(code != ErrorCode::filter_full && (!was_built || code != ErrorCode::filter_not_found),
            "a rebuild failed an add: {}", result.error.value_or(Error{}).message);
    for (std::size_t at = 0; at < result.answers.size(); ++at) {
      Key& key = keys_[numbers[at]];
      if (result.answers[at] == filter::Answer::unsettled) continue;
      const bool won = result.answers[at] == filter::Answer::yes;
      require(!won || (commit_sent_ && !known && !key.has_winner), "{} was wrongly called new", key.text);
      require(won || !alone || !was_built, "{} has no winner", key.text);
      key.has_winner |= won;
      if (!std::exchange(key.acknowledged, true)) table_.push_back(numbers[at]);
    }
  };
  open_adds_.insert(adds_made_++);
  const RetryId id = random_.percent(30) ? RetryId{{random_.next(), 6}} : std::nullopt;
  ask([views, id, done](Router& router) { add_by_either_route(router, rebuilt_name, *views, id, done); });
}

void Rebuilder::read(bool at_rest) {
  const Views views = rows(0, table_.size());
  const auto done = [=, this, was_built = built_](const Result<std::vector<filter::Answer>>& result) {
    --in_flight_;
    if (result) {
      const auto absent = std::ranges::find(*result, filter::Answer::no);
      if (absent == result->end()) return;
      throw Violation{fmt::format("an acknowledged key is absent: {}, from the rebuilt filter",
                                  views->at(static_cast<std::size_t>(absent - result->begin())))};
    }
    const Error& error = result.error();
    const bool unbuilt = error.code == ErrorCode::filling ||
                         (error.code == ErrorCode::filter_not_found && views->size() == first_rows_);
    if (unbuilt && !was_built) return;
    require(error.code == ErrorCode::unavailable || error.code == ErrorCode::overloaded ||
                error.code == ErrorCode::out_of_memory,
            "a reader of the rebuilt filter got: {}", error.message);
    if (at_rest) cluster_.on_failed_at_rest(error);
  };
  ask([views, done](Router& router) { check_by_either_route(router, rebuilt_name, *views, done); });
}

void Rebuilder::verify() {
  if (!keys_.empty()) read(true);
  require(world_.run_until([this] { return idle(); }, 60s), "a request was never answered");
}

std::size_t Rebuilder::new_key() {
  keys_.push_back({fmt::format("row-{}", keys_.size())});
  return keys_.size() - 1;
}

Rebuilder::Views Rebuilder::rows(std::size_t first, std::size_t end) const {
  const auto views = std::make_shared<std::vector<std::string_view>>();
  for (; first < end; ++first) views->push_back(keys_[table_[first]].text);
  return views;
}

void Rebuilder::ask(std::function<void(Router&)> request) {
  ++in_flight_;
  cluster_.router(random_.below(2)).ask(std::move(request));
}

}  // namespace bloomery::sim
