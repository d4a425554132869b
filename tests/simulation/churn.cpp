#include "tests/simulation/churn.hpp"

#include <algorithm>
#include <utility>

#include "common/filter/core/filter_kind.hpp"
#include "tests/simulation/either_route.hpp"

namespace bloomery::sim {
namespace {

using filter::KindId;
using Key = TableModel::Key;

constexpr std::size_t most_churn_requests = 6;
constexpr Key large_table_keys = 12'000;

template <class T>
const Error* failure_of(const Result<T>& result) {
  return result ? nullptr : &result.error();
}

Settings table_settings(Simulation& cluster, Key keys, bool large) {
  Random& random = cluster.world.random;
  const KindId kind = random.one_of(
      {KindId::set, KindId::set, KindId::counted_hashes, KindId::counted_hashes, KindId::fingerprints});
  const bool grow = filter::kind_of(kind).can(filter::Capability::grow) && random.percent(85);
  const bool tight = grow ? random.percent(70) : !large && random.percent(40);
  const filter::Goal goal{.capacity = tight ? 20 : 4 * keys,
                          .error_rate = limits::min_error_rate,
                          .grow = grow,
                          .partitions = large ? 1 : random.one_of<std::uint32_t>({1, 1, 2, 3}),
                          .kind_id = kind};
  return {.goal = cluster.perhaps_splitting(goal, tight ? 0 : 80), .seed = random.below(limits::seed)};
}

// Keys that follow each other then lie in one page, so that a run of them changes it and spares the others.
void sort_by_hash(std::vector<std::string>& texts, std::uint64_t seed) {
  const std::vector<std::string_view> views{texts.begin(), texts.end()};
  std::vector<std::uint32_t> partitions(texts.size());
  std::vector<filter::KeyHash> hashes(texts.size());
  filter::hash_keys(views, seed, 1, partitions, hashes);
  std::vector<std::pair<filter::KeyHash, std::size_t>> order;
  for (std::size_t place = 0; place < texts.size(); ++place) order.emplace_back(hashes[place], place);
  std::ranges::sort(order);
  std::vector<std::string> sorted;
  for (const auto& [hash, place] : order) sorted.push_back(std::move(texts[place]));
  texts = std::move(sorted);
}

}  // namespace

Churn::Churn(Simulation& cluster, bool large)
    : cluster_(cluster),
      world_(cluster.world),
      random_(world_.random),
      large_(large),
      key_count_(large ? large_table_keys : random_.one_of<Key>({12, 60, 300, 600})),
      settings_(table_settings(cluster, key_count_, large)) {
  for (Key key = 0; key < key_count_; ++key) texts_.push_back(std::to_string(key));
  if (random_.percent(60)) sort_by_hash(texts_, settings_.seed.value_or(0));
  cluster.watch_splits([this](const SplitStep& step) { meet_split(step); });
}

void Churn::run_for(Duration span) {
  end_ = world_.now() + span;
  act();
}

void Churn::act() {
  if (!active()) return;
  world_.after(random_.between(0ms, random_.percent(40) ? 2ms : 200ms), [this] { act(); });
  if (in_flight_ >= most_churn_requests) return;
  if (tables_.empty()) return create();
  Table& table = random_.percent(80) ? tables_.back() : tables_[random_.below(tables_.size())];
  if (!making_ && copies_left_ > 0 && table.model.distinct() > key_count_ / 3 && random_.percent(6)) {
    return copy(table);
  }
  if (table.takes_writes && random_.percent(60)) {
    return random_.percent(large_ ? 60 : 20) ? move_tide(table) : write_a_few(table);
  }
  if (random_.percent(10)) {
    return describe(table, std::make_shared<TableModel::Read>(table.model.begin_read_of_all()), false);
  }
  check(table, std::make_shared<TableModel::Read>(table.model.begin_read(some_keys(100))), false);
}

void Churn::meet_split(const SplitStep& step) {
  const auto found = std::ranges::find(tables_, step.filter, &Table::id);
  if (found == tables_.end() || !random_.percent(25)) return;
  world_.after(random_.between(0ms, 2ms), [this, &table = *found] {
    if (active() && in_flight_ < most_churn_requests && table.takes_writes) write_a_few(table);
  });
}

Churn::Table Churn::new_table() { return {{fmt::format("table{}", names_++), key_count_, counts()}}; }

// One that fails may take effect much later, so its name is not used again.
void Churn::create() {
  if (std::exchange(making_, true)) return;
  const auto table = std::make_shared<Table>(new_table());
  const auto done = [this, table](const Result<Creation>& result) {
    --in_flight_;
    making_ = false;
    if (!result) return;
    require(cluster_.view().version > oldest_version, "a table was made that a member cannot read");
    table->id = result->description.descriptor.id;
    tables_.push_back(std::move(*table));
  };
  ask([this, table, done](Router& router) {
    router.catalog().create(table->model.name(), settings_, test::writer(router), done);
  });
}

void Churn::move_tide(Table& table) {
  const TableModel& model = table.model;
  if (table.rising ? model.distinct() > key_count_ * 3 / 4 : model.distinct() < key_count_ / 16 + 1) {
    table.rising = !table.rising;
    if (large_) world_.count(table.rising ? "tables: shrank to one page" : "tables: grew to several pages");
  }
  Keys keys;
  const std::uint64_t wanted = random_.between(key_count_ / 12, key_count_ / 3);
  const std::uint64_t first = random_.below(key_count_);
  for (Key step = 0; step < key_count_ && keys.size() < wanted; ++step) {
    const auto key = static_cast<Key>((first + step) % key_count_);
    if (!model.busy(key) && (model.holds(key) != table.rising || random_.percent(3))) keys.push_back(key);
  }
  write(table, !table.rising, std::move(keys));
}

void Churn::write_a_few(Table& table) {
  Keys keys = some_keys(6);
  if (random_.percent(20))
    keys.insert(keys.end(), random_.one_of<std::size_t>({1, 1, 3, 20, 300}), Key{keys[0]});
  std::erase_if(keys, [&](Key key) { return table.model.busy(key); });
  write(table, random_.percent(50), std::move(keys));
}

void Churn::write(Table& table, bool removes, Keys keys) {
  if (keys.empty()) return;
  // Without an id, one lost answer leaves all its keys in doubt for good.
  const RetryId id = keys.size() > 6 || random_.percent(60) ? RetryId{{random_.next(), 3}} : std::nullopt;
  const Views views = views_of(keys);
  send(std::make_shared<Writing>(
      Writing{table, table.model.begin_write(removes, std::move(keys)), views, id}));
}

void Churn::send(const std::shared_ptr<Writing>& writing) {
  const auto done = [this, writing](const KeyResult& result) {
    auto& [table, write, views, id, ended] = *writing;
    on_answer(table, write.removes ? "remove" : "add", result.error ? &*result.error : nullptr);
    table.model.on_written(write, result);
    const bool unavailable = result.error && result.error->code == ErrorCode::unavailable;
    const bool retries = id && !write.complete() && (unavailable || (active() && random_.percent(70)));
    if (retries && !active()) return unfinished_.push_back(writing);
    if (!retries && !std::exchange(ended, true)) table.model.end_write(write);
    if (!retries && !(id && write.complete() && active() && random_.percent(20))) return;
    world_.count(retries ? "tables: retried a write" : "tables: repeated an answered write");
    ++in_flight_;
    world_.after(random_.between(10ms, 400ms), [this, writing] {
      --in_flight_;
      send(writing);
    });
  };
  world_.trace("client", "{} key {} and {} more: {}", writing->write.removes ? "removes" : "adds",
               writing->write.keys[0], writing->write.keys.size() - 1, writing->table.model.name());
  ask([writing, done](Router& router) {
    const auto verb = writing->write.removes ? test::write_keys<request::Remove> : add_by_either_route;
    verb(router, writing->table.model.name(), *writing->views, writing->id, done);
  });
}

void Churn::check(const Table& table, const SharedRead& read, bool at_rest) {
  if (counts() && (at_rest || random_.percent(50))) count(table, read, at_rest);
  const Views views = views_of(read->keys);
  const auto done = [this, &table, read, views, at_rest](const Result<std::vector<filter::Answer>>& result) {
    on_answer(table, "check", failure_of(result), at_rest);
    if (result) table.model.on_checked(*read, *result);
  };
  ask([&table, views, done](Router& router) {
    check_by_either_route(router, table.model.name(), *views, done);
  });
}

void Churn::count(const Table& table, const SharedRead& read, bool at_rest) {
  const Views views = views_of(read->keys);
  const auto done = [this, &table, read, views, at_rest](const response::Counts& result) {
    on_answer(table, "count", result.error ? &*result.error : nullptr, at_rest);
    if (result.error) return;
    world_.count("tables: counted");
    table.model.on_counted(*read, result.answers);
  };
  ask([&table, views, done](Router& router) {
    router.keys().run<response::Counts>(key_operation<request::Count>, table.model.name(), *views,
                                        router.context(Access::full()), done);
  });
}

void Churn::describe(const Table& table, const SharedRead& all, bool at_rest) {
  const auto done = [this, &table, all, at_rest](const Result<Description>& result) {
    on_answer(table, "describe", failure_of(result), at_rest);
    if (result) table.model.on_described(*all, result->count);
  };
  ask([&table, done](Router& router) {
    router.catalog().describe(table.model.name(), test::writer(router), done);
  });
}

// The source takes writes meanwhile, so its pages divide and join under the export.
void Churn::copy(Table& source) {
  making_ = true;
  --copies_left_;
  const auto copying =
      std::make_shared<Copying>(Copying{source, new_table(), source.model.begin_read_of_all()});
  ask([this, copying](Router& router) {
    router.exports().begin(copying->source.model.name(), filter::FileFormat::bloomery, test::writer(router),
                           [this, copying](const Result<std::shared_ptr<Export>>& begun) {
                             if (begun) return save(copying, *begun);
                             on_answer(copying->source, "export", &begun.error());
                             end_copy(copying, false);
                           });
  });
}

void Churn::save(const SharedCopying& copying, const std::shared_ptr<Export>& source) {
  source->read([this, copying, source](const Result<std::string>& bytes) {
    if (bytes && !bytes->empty()) {
      copying->file += *bytes;
      return save(copying, source);
    }
    on_answer(copying->source, "export", failure_of(bytes));
    if (!bytes) return end_copy(copying, false);
    copying->copy.model.absorb(copying->source.model, copying->read, {1, 1});
    // A merge counts once only if its source stands still.
    copying->source.takes_writes = random_.percent(50);
    ask([this, copying](Router& router) { load(copying, router); });
  });
}

void Churn::load(const SharedCopying& copying, Router& router) {
  const auto done = [this, copying](const Result<Description>& result) {
    on_answer(copying->copy, "import", failure_of(result));
    if (!result) return end_copy(copying, false);
    world_.count(large_ ? "tables: imported a large one" : "tables: imported");
    copying->copy.id = result->descriptor.id;
    const TableModel& model = copying->copy.model;
    model.on_described(model.begin_read_of_all(), result->count);
    if (random_.percent(30)) return end_copy(copying, true);
    copying->read = copying->source.model.begin_read_of_all();
    copying->merge_id = {{random_.next(), 4}};
    merge(copying);
  };
  const auto import = router.imports().begin(copying->copy.model.name(), {}, test::writer(router));
  import->write(copying->file, [import, done](const Result<void>& written) {
    if (!written) return done(fail(written.error()));
    import->finish([import, done](const Result<Description>& result) { done(result); });
  });
}

void Churn::merge(const SharedCopying& copying) {
  const auto done = [this, copying](const Result<Description>& result) {
    on_answer(copying->copy, "merge", failure_of(result));
    copying->merged = copying->merged || result;
    if (++copying->merges < 3 && random_.percent(result ? 40 : 80)) return merge(copying);
    const TableModel& source = copying->source.model;
    const bool once = source.still_since(copying->read);
    copying->copy.model.absorb(source, copying->read, {copying->merged ? 1 : 0, once ? 1 : copying->merges});
    if (copying->merged) world_.count(large_ ? "tables: merged a large one" : "tables: merged");
    if (copying->merged && once && copying->merges > 1) world_.count("tables: repeated a merge");
    end_copy(copying, true);
  };
  ask([copying, done](Router& router) {
    router.merges().run(copying->copy.model.name(), copying->source.model.name(),
                        test::writer(router, copying->merge_id), done);
  });
}

void Churn::end_copy(const SharedCopying& copying, bool made) {
  making_ = false;
  copying->source.takes_writes = true;
  if (!made) return;
  const Table& table = tables_.emplace_back(std::move(copying->copy));
  check(table, std::make_shared<TableModel::Read>(table.model.begin_read_of_all()), false);
}

Churn::Keys Churn::some_keys(std::uint64_t most) {
  Keys keys(random_.between(1, most));
  for (Key& key : keys) key = static_cast<Key>(random_.below(key_count_));
  return keys;
}

Churn::Views Churn::views_of(const Keys& keys) const {
  const auto views = std::make_shared<std::vector<std::string_view>>();
  for (const Key key : keys) views->push_back(texts_[key]);
  return views;
}

bool Churn::counts() const { return settings_.goal.kind().repeated_add() == filter::RepeatedAdd::counts; }

void Churn::ask(std::function<void(Router&)> request) {
  ++in_flight_;
  cluster_.router(random_.below(2)).ask(std::move(request));
}

void Churn::on_answer(const Table& table, std::string_view request, const Error* error, bool at_rest) {
  --in_flight_;
  world_.trace("client", "{} {}: {}", request, table.model.name(),
               error != nullptr ? error->message : "done");
  if (error == nullptr) return;
  // A router that has not heard of the upgrade yet must refuse what needs it (R21).
  const bool behind = error->message.starts_with("this needs version") &&
                      std::min(cluster_.router(0).version(), cluster_.router(1).version()) == oldest_version;
  const bool wrong = error->code == ErrorCode::invalid_request ||
                     (error->code == ErrorCode::incompatible && !behind) ||
                     error->code == ErrorCode::filter_not_found ||
                     (error->code == ErrorCode::filter_full && settings_.goal.grow);
  require(!wrong, "the {} of {} was refused: {}", request, table.model.name(), error->message);
  if (error->code == ErrorCode::filter_full) world_.count("tables: full");
  if (at_rest) cluster_.on_failed_at_rest(*error);
}

void Churn::wait_until_idle() {
  require(world_.run_until([this] { return idle(); }, 60s), "a request was never answered");
}

void Churn::verify() {
  for (const auto& writing : std::exchange(unfinished_, {})) send(writing);
  wait_until_idle();
  // One that timed out may still wait for room to grow, and so keep another table out of memory.
  cluster_.heal();
  for (const Table& table : tables_) {
    const auto all = std::make_shared<TableModel::Read>(table.model.begin_read_of_all());
    check(table, all, true);
    describe(table, all, true);
    wait_until_idle();
  }
}

}  // namespace bloomery::sim
