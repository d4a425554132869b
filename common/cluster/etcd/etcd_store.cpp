#include "common/cluster/etcd/etcd_store.hpp"

#include <spdlog/spdlog.h>

#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/cluster/etcd/alarm_poller.hpp"
#include "common/cluster/etcd/compactor.hpp"
#include "common/cluster/etcd/history_recorder.hpp"
#include "common/cluster/etcd/joiner.hpp"
#include "common/cluster/etcd/mark_writer.hpp"
#include "common/cluster/etcd/swap.hpp"
#include "common/cluster/view_publisher.hpp"

namespace bloomery {
namespace {

using etcd::Mirror;
using etcd::Step;
using Plan = std::function<Result<Step>(const Mirror&)>;

constexpr Duration tick_period = 100ms;
constexpr int max_conflicts = 20;

// Plans from a fresh copy until the last step has succeeded. The view shows the change before `done` runs.
void carry_out(Mirror& mirror, const Plan& plan, const Done<void>& done, int conflicts = 0) {
  if (conflicts == max_conflicts) {
    return done(fail(ErrorCode::unavailable, "the cluster kept changing meanwhile; try again"));
  }
  mirror.refresh([&mirror, plan, done, conflicts](const Result<void>& refreshed) {
    const Result<Step> step = refreshed ? plan(mirror) : fail(refreshed.error());
    if (!step) return done(fail(step.error()));
    mirror.transact(step->transaction, etcd::call_timeout,
                    [&mirror, plan, done, conflicts, last = step->last](const auto& reply) {
                      if (!reply) return done(fail(reply.error()));
                      if (!reply->succeeded) return carry_out(mirror, plan, done, conflicts + 1);
                      if (!last) return carry_out(mirror, plan, done, conflicts);
                      mirror.refresh([done](const Result<void>& /*made_either_way*/) { done({}); });
                    });
  });
}

Plan unless_lost(Plan plan) {
  return [plan = std::move(plan)](const Mirror& mirror) -> Result<Step> {
    if (const auto& loss = mirror.builder().loss()) return fail(ErrorCode::precondition_failed, "{}", *loss);
    return plan(mirror);
  };
}

Plan draining(std::string name, bool draining) {
  return unless_lost([name = std::move(name), draining](const Mirror& mirror) {
    return plan_draining(mirror.contents(), *mirror.view(), name, draining);
  });
}

History credentials_in(const EtcdOptions& options) {
  return {.had_tokens = options.router && options.router->has_tokens,
          .had_secret = options.node.secret_hint != 0};
}

std::uint64_t wall_clock_ms() {
  return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch() / 1ms);
}

}  // namespace

struct EtcdStore::State {
  State(etcd::Gateway::Target target, std::string prefix, const EtcdOptions& options)
      : gateway(loop, std::move(target)),
        mirror(gateway, std::move(prefix), options.list_period,
               [this](SharedView view) { publish(std::move(view)); }),
        presence(gateway, mirror, options.presence_ttl),
        recorder(mirror, credentials_in(options)),
        alarms(gateway),
        compactor(gateway, mirror, options.compaction_period, options.compaction_bytes),
        node(options.node),
        router(options.router) {
    loop.post([this] { tick(); });
    loop.every(tick_period, [this] { tick(); });
    thread = std::thread{[this] { loop.run(); }};
  }

  void tick() {
    mirror.tick();
    presence.tick();
    marks.tick();
    if (joiner) compactor.tick();
    if (router && mirror.view()) alarms.tick();
    advance();
    const std::lock_guard lock{mutex};
    status = mirror.status();
    status.alarms = alarms.alarms();
  }

  void advance() {
    admit_router();
    tell_history();
    if (const auto& unsupported = mirror.unsupported(); unsupported && joiner) joiner->cancel(*unsupported);
    if (joiner) joiner->advance();
    if (joiner ? joiner->is_member() : router && admission != Admission::refused) recorder.advance();
  }

  // Until etcd shows a founded cluster, its history may be still to come.
  void admit_router() {
    if (!router || admission != Admission::pending) return;
    const auto& unsupported = mirror.unsupported();
    const Result<void> allowed =
        unsupported ? fail(*unsupported) : etcd::may_route(mirror.builder().history(), *router);
    if (!allowed) {
      admission = Admission::refused;
      router->on_refused(allowed.error());
    } else if (mirror.view() && mirror.view()->founded()) {
      admission = Admission::granted;
    }
  }

  void tell_history() {
    const History& history = mirror.builder().history();
    if (on_history && std::exchange(history_told, history) != history) on_history(history);
  }

  void publish(SharedView view) {
    admit_router();
    if (admission == Admission::refused) return;
    tell_history();
    if (view->founded() && std::exchange(version_logged, view->version) != view->version) {
      spdlog::info("the cluster is at version {}", view->version);
    }
    views.set(std::move(view));
    views.deliver();
    loop.post([this] { advance(); });
  }

  // False once the store is stopping. A task that is taken runs before the stop.
  bool submit(std::function<void()> task) {
    const std::lock_guard lock{mutex};
    if (!stopped) loop.post(std::move(task));
    return !stopped;
  }

  void administer(Plan plan, const Done<void>& done) {
    if (!submit([this, plan = std::move(plan), done] { carry_out(mirror, plan, done); })) {
      done(etcd::stopping());
    }
  }

  void shut_down() {
    const auto close = [this] {
      loop.post([this] {
        mirror.close();
        gateway.close();
        loop.stop();
      });
    };
    if (!joiner) return close();
    joiner->cancel();
    marks.flush([this, close] { joiner->retire(close); });
  }

  EventLoop loop;
  ViewPublisher views;
  etcd::Gateway gateway;
  Mirror mirror;
  etcd::Presence presence;
  etcd::HistoryRecorder recorder;
  etcd::AlarmPoller alarms;
  etcd::Compactor compactor;
  etcd::MarkWriter marks{mirror};
  NodeRole node;
  std::optional<etcd::Joiner> joiner;
  std::optional<RouterRole> router;
  enum class Admission : std::uint8_t { pending, granted, refused } admission = Admission::pending;
  std::function<void(const History&)> on_history;
  std::optional<History> history_told;
  ProtocolVersion version_logged = 0;
  std::mutex mutex;
  StoreStatus status;
  bool stopped = false;
  std::once_flag stop_once;
  std::thread thread;
};

Result<std::unique_ptr<EtcdStore>> EtcdStore::open(const EtcdOptions& options) {
  const Result<etcd::Endpoints> endpoints = etcd::parse_urls(options.urls);
  if (!endpoints) return fail(endpoints.error());
  Result<std::string> prefix = etcd::key_prefix(options.cluster);
  if (!prefix) return fail(prefix.error());
  const Result<TlsContext> tls = etcd::tls_towards(*endpoints, options.access);
  if (!tls) return fail(tls.error());
  etcd::Gateway::Target target{endpoints->addresses, *tls, options.access.user, options.access.password};
  return std::unique_ptr<EtcdStore>{
      new EtcdStore{std::make_unique<State>(std::move(target), std::move(*prefix), options)}};
}

EtcdStore::EtcdStore(std::unique_ptr<State> state) : state_(std::move(state)) {}

EtcdStore::~EtcdStore() { stop(); }

void EtcdStore::stop() {
  INVARIANT(!state_->loop.is_current());
  std::call_once(state_->stop_once, [&state = *state_] {
    {
      const std::lock_guard lock{state.mutex};
      state.stopped = true;
    }
    state.loop.post([&state] { state.shut_down(); });
    state.thread.join();
  });
}

Result<SharedView> EtcdStore::join(Member self, ClusterId id_in_directory,
                                   std::optional<std::uint32_t> replicas, std::optional<std::uint32_t> shards,
                                   const std::stop_token& cancelled) {
  const etcd::JoinRequest request{std::move(self), id_in_directory, replicas, shards, state_->node};
  if (const Result<void> checked = etcd::check(request.self); !checked) return fail(checked.error());
  if (const Result<void> checked = check(request.settings_over({})); !checked) return fail(checked.error());

  State& state = *state_;
  const auto outcome = std::make_shared<std::promise<Result<SharedView>>>();
  std::future<Result<SharedView>> joined = outcome->get_future();
  const bool taken = state.submit([&state, request, outcome] {
    INVARIANT(!state.joiner);
    state.mirror.expect(request.cluster, request.role.remembered);
    state.joiner.emplace(state.mirror, state.presence, request,
                         [outcome](Result<SharedView> result) { outcome->set_value(std::move(result)); });
    state.advance();
  });
  if (!taken) return etcd::stopping();
  const std::stop_callback cancel{cancelled, [&state] {
                                    state.submit([&state] {
                                      if (state.joiner) state.joiner->cancel();
                                    });
                                  }};
  return joined.get();
}

void EtcdStore::follow_history(std::function<void(const History&)> on_history) {
  state_->submit([&state = *state_, on_history = std::move(on_history)] {
    state.on_history = on_history;
    state.tell_history();
  });
}

std::optional<StoreStatus> EtcdStore::status() const {
  const std::lock_guard lock{state_->mutex};
  return state_->status;
}

void EtcdStore::subscribe(std::function<void(SharedView)> on_view) {
  state_->submit([&views = state_->views, on_view = std::move(on_view)] { views.subscribe(on_view); });
}

void EtcdStore::swap(ShardId shard, const ShardRecord& expected, const ShardRecord& next,
                     std::function<void(SwapResult)> done) {
  const etcd::Swap swap{shard, expected, next, std::move(done)};
  if (!state_->submit([&state = *state_, swap] { run_swap(state.mirror, state.presence, swap); })) {
    swap.done({SwapOutcome::unknown});
  }
}

void EtcdStore::store_marks(NodeId self, Marks marks) {
  state_->submit([&writer = state_->marks, self, marks = std::move(marks)] { writer.raise(self, marks); });
}

void EtcdStore::drain(std::string name, Done<void> done) {
  state_->administer(draining(std::move(name), true), done);
}

void EtcdStore::undrain(std::string name, Done<void> done) {
  state_->administer(draining(std::move(name), false), done);
}

void EtcdStore::remove(std::string name, Done<void> done) {
  state_->administer(unless_lost([name = std::move(name)](const Mirror& mirror) {
                       return plan_removal(mirror.contents(), *mirror.view(), name);
                     }),
                     done);
}

void EtcdStore::restore(ClusterView view, Done<void> done) {
  state_->administer(
      [view = std::move(view)](const Mirror& mirror) {
        // An emptied etcd no longer knows the last restore's number, and nor may this process; a clock does.
        const std::uint64_t now_ms = std::max(wall_clock_ms(), mirror.builder().restored_at_ms() + 1);
        return plan_restore(mirror.contents(), view, mirror.builder().history(), now_ms);
      },
      done);
}

}  // namespace bloomery
