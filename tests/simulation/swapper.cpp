#include "tests/simulation/swapper.hpp"

#include <algorithm>
#include <utility>

#include "tests/simulation/either_route.hpp"

namespace bloomery::sim {
namespace {

constexpr const char* swapped_name = "swapped";
constexpr std::size_t most_swap_requests = 8;

struct Texts {
  std::vector<std::string> keys;
  std::vector<std::string_view> views;
};

std::shared_ptr<const Texts> hold(std::vector<std::string> keys) {
  const auto texts = std::make_shared<Texts>(Texts{std::move(keys)});
  texts->views.assign(texts->keys.begin(), texts->keys.end());
  return texts;
}

}  // namespace

void Swapper::run_for(Duration span) {
  end_ = world_.now() + span;
  act();
}

void Swapper::act() {
  if (world_.now() >= end_) return;
  world_.after(random_.between(0ms, random_.percent(50) ? 5ms : 200ms), [this] { act(); });
  if (!stepping_) take_step();
  if (in_flight_ >= most_swap_requests) return;
  if (random_.percent(50)) return read(false);
  const std::size_t number = editions_.size() - 1 - (editions_.size() > 1 && random_.percent(20) ? 1 : 0);
  if (!editions_[number].keys.empty()) add(number, [](bool) {});
}

void Swapper::take_step() {
  stepping_ = true;
  switch (stage_) {
    case Stage::create:
      return create();
    case Stage::mark:
      return add(editions_.size() - 1, [this](bool added) { end_step(added ? Stage::fill : Stage::mark); });
    case Stage::fill:
      if (random_.percent(75)) return end_step(Stage::fill);
      return end_step(editions_.back().by_import ? Stage::save : Stage::replace);
    case Stage::replace:
      return replace();
    case Stage::save:
      file_.clear();
      editions_.back().saved_keys = editions_.back().keys.size();
      return ask([this](Router& router) {
        router.exports().begin(editions_.back().name, filter::FileFormat::bloomery, test::writer(router),
                               [this](const Result<std::shared_ptr<Export>>& source) {
                                 if (source) return save(*source);
                                 --in_flight_;
                                 end_step(Stage::save);
                               });
      });
    case Stage::load:
      return ask([this](Router& router) {
        const Mishap mishap = random_.percent(60) ? Mishap::none : static_cast<Mishap>(random_.between(1, 3));
        const auto upload = std::make_shared<Upload>(Upload{
            router.imports().begin(swapped_name, {.overwrite = true}, test::writer(router)), file_, mishap});
        if (mishap == Mishap::corrupt) {
          upload->bytes[random_.below(file_.size())] ^= 4;
        } else if (mishap != Mishap::none) {
          upload->bytes.resize(random_.below(file_.size()));
        }
        load(upload);
      });
    case Stage::drop:
      return drop();
  }
}

void Swapper::end_step(Stage next) {
  stage_ = next;
  stepping_ = false;
}

// One that fails may take effect much later, so its name is not used again.
void Swapper::create() {
  editions_.push_back({.name = fmt::format("edition{}", editions_.size()), .by_import = random_.percent(50)});
  replace_id_ = random_.percent(50) ? RetryId{{random_.next(), 1}} : std::nullopt;
  const filter::Goal goal{.capacity = random_.one_of<std::uint64_t>({2, 30}),
                          .error_rate = limits::min_error_rate,
                          .partitions = random_.one_of<std::uint32_t>({1, 1, 2, 5}),
                          .kind_id = cluster_.some_growing_kind()};
  const Settings settings{.goal = cluster_.perhaps_splitting(goal, 15)};
  ask([this, settings](Router& router) {
    router.catalog().create(editions_.back().name, settings, test::writer(router),
                            [this](const Result<Creation>& created) {
                              --in_flight_;
                              end_step(created ? Stage::mark : Stage::create);
                            });
  });
}

void Swapper::add(std::size_t number, std::function<void(bool)> then) {
  Edition& edition = editions_[number];
  std::vector<std::string> keys(random_.between(1, 4));
  for (std::string& key : keys) key = fmt::format("swap-{}", keys_made_++);
  const auto texts = hold(std::move(keys));
  const auto done = [this, &edition, texts, then, gone = edition.gone](const KeyResult& result) {
    --in_flight_;
    if (!result.error) {
      require(!gone, "{} took an add after it lost its name", edition.name);
      edition.keys.insert(edition.keys.end(), texts->keys.begin(), texts->keys.end());
    }
    then(!result.error);
  };
  ask([&edition, texts, done](Router& router) {
    add_by_either_route(router, edition.name, texts->views, std::nullopt, done);
  });
}

void Swapper::replace() {
  const bool repeat = std::exchange(editions_.back().offered, true);
  const auto done = [this, repeat](const Result<Description>& result) {
    --in_flight_;
    world_.trace("client", "replace: {}", result ? "done" : result.error().message);
    if (!result && result.error().code != ErrorCode::filter_not_found) return end_step(Stage::replace);
    require(result || repeat, "the source of a replace is not found");
    world_.count("transfer: replaced");
    editions_.back().gone = true;
    newest_ = editions_.size() - 1;
    end_step(Stage::create);
    read(false);
  };
  ask([this, done](Router& router) {
    router.catalog().replace(swapped_name, editions_.back().name, {}, test::writer(router, replace_id_),
                             done);
  });
}

void Swapper::save(const std::shared_ptr<Export>& source) {
  source->read([this, source](const Result<std::string>& bytes) {
    if (bytes && !bytes->empty()) {
      file_ += *bytes;
      return save(source);
    }
    --in_flight_;
    if (bytes) world_.count("transfer: exported");
    end_step(bytes ? Stage::load : Stage::save);
  });
}

void Swapper::load(const std::shared_ptr<Upload>& upload) {
  const auto give_up = [this, mishap = upload->mishap](const Error& error) {
    --in_flight_;
    world_.trace("client", "import: {}", error.message);
    require(mishap != Mishap::none || error.code != ErrorCode::invalid_request, "an export was refused: {}",
            error.message);
    world_.count("transfer: import undone");
    end_step(Stage::load);
  };
  if (upload->sent < upload->bytes.size()) {
    const std::string_view part =
        std::string_view{upload->bytes}.substr(upload->sent, random_.between(1, 600));
    upload->sent += part.size();
    return upload->import->write(part, [this, upload, give_up](const Result<void>& written) {
      if (!written) return give_up(written.error());
      load(upload);
    });
  }
  if (upload->mishap == Mishap::abandoned) return give_up({ErrorCode::unavailable, "abandoned"});
  editions_.back().offered |= upload->mishap == Mishap::none;
  upload->import->finish([this, upload, give_up](const Result<Description>& result) {
    if (!result) return give_up(result.error());
    --in_flight_;
    require(upload->mishap == Mishap::none, "a damaged file was imported");
    require(result->count >= editions_.back().saved_keys, "an import counts {} of {} keys", result->count,
            editions_.back().saved_keys);
    world_.count("transfer: imported");
    newest_ = editions_.size() - 1;
    end_step(Stage::drop);
    read(false);
  });
}

void Swapper::drop() {
  ask([this](Router& router) {
    router.catalog().drop(editions_.back().name, test::writer(router),
                          [this](const Result<void>& /*dropped*/) {
                            --in_flight_;
                            end_step(Stage::create);
                          });
  });
}

void Swapper::read(bool must_succeed) {
  struct Span {
    std::size_t edition = 0;
    std::size_t first = 0;
    std::size_t keys = 0;
  };
  std::vector<Span> spans;
  std::vector<std::string> keys;
  for (std::size_t number = newest_.value_or(0); number < editions_.size(); ++number) {
    const Edition& edition = editions_[number];
    const std::size_t count = edition.by_import && edition.offered ? edition.saved_keys : edition.keys.size();
    if (count == 0) continue;
    spans.push_back({number, keys.size(), count});
    keys.insert(keys.end(), edition.keys.begin(), edition.keys.begin() + static_cast<std::ptrdiff_t>(count));
  }
  const auto texts = hold(std::move(keys));
  const auto done = [this, spans, texts, must_succeed,
                     had = newest_](const Result<std::vector<filter::Answer>>& result) {
    --in_flight_;
    if (!result) {
      const Error& error = result.error();
      const bool gap = had && (error.code == ErrorCode::filter_not_found ||
                               error.message.find("lacks its partitions") != std::string::npos);
      require(!gap, "a reader met a gap between editions: {}", error.message);
      if (must_succeed) cluster_.on_failed_at_rest(error);
      return;
    }
    const auto found = std::ranges::find_if(
        spans, [&](const Span& span) { return result->at(span.first) == filter::Answer::yes; });
    if (found == spans.end()) {
      const std::size_t unasked = spans.empty() ? 0 : spans.back().edition + 1;
      return require(std::any_of(editions_.begin() + static_cast<std::ptrdiff_t>(unasked), editions_.end(),
                                 [](const Edition& edition) { return edition.offered; }),
                     "an acknowledged key is absent: a reader got an old or empty edition");
    }
    const Edition& edition = editions_[found->edition];
    require(edition.offered, "{} appeared, though it was never imported whole", edition.name);
    for (std::size_t key = 0;
         key < std::min(found->keys, edition.by_import ? edition.saved_keys : found->keys); ++key) {
      require(result->at(found->first + key) == filter::Answer::yes,
              "an acknowledged key is absent: {}, from {}", edition.keys[key], edition.name);
    }
    newest_ = std::max(newest_.value_or(0), found->edition);
  };
  ask([texts, done](Router& router) { check_by_either_route(router, swapped_name, texts->views, done); });
}

void Swapper::verify() {
  if (newest_) read(true);
  require(world_.run_until([this] { return idle(); }, 60s), "a request was never answered");
}

}  // namespace bloomery::sim
