#include "router/router_server.hpp"

#include <list>
#include <optional>
#include <utility>

#include "common/base/random.hpp"
#include "router/http/front.hpp"
#include "router/resp/front.hpp"

namespace bloomery {
namespace {

constexpr Duration tick_period = 20ms;
constexpr Duration health_period = 100ms;

// Brings an admin's answers to one loop.
class AdminOnLoop final : public ClusterAdmin {
 public:
  AdminOnLoop(ClusterAdmin& admin, EventLoop& loop) : admin_(admin), loop_(loop) {}

  void drain(std::string name, Done<void> done) override {
    admin_.drain(std::move(name), here(std::move(done)));
  }
  void undrain(std::string name, Done<void> done) override {
    admin_.undrain(std::move(name), here(std::move(done)));
  }
  void remove(std::string name, Done<void> done) override {
    admin_.remove(std::move(name), here(std::move(done)));
  }
  void restore(ClusterView view, Done<void> done) override {
    admin_.restore(std::move(view), here(std::move(done)));
  }

 private:
  // `done` holds a connection, which only its own loop may destroy. So the admin's copies do not own it.
  Done<void> here(Done<void> done) {
    const auto waiter = waiters_.insert(waiters_.end(), std::move(done));
    return [this, waiter, &loop = loop_](Result<void> result) {
      loop.post([this, waiter, result = std::move(result)] {
        const Done<void> answer = std::move(*waiter);
        waiters_.erase(waiter);
        answer(result);
      });
    };
  }

  ClusterAdmin& admin_;
  EventLoop& loop_;
  std::list<Done<void>> waiters_;
};

}  // namespace

// One loop's router, with its client and its fronts.
class RouterServer::Worker {
 public:
  Worker(EventLoop& loop, ClusterAdmin* admin, const Options& options, const MakeTransport& make_transport)
      : loop_(loop),
        client_(
            boot_clock(), [&](ShardClient& client) { return make_transport(loop, client); }, random_id()),
        router_(boot_clock(), client_, options.router, random_id(),
                std::bind_front(&EventLoop::after, &loop)),
        front_(router_, options.access),
        resp_front_(router_, options.access.tokens) {
    if (admin != nullptr) router_.cluster().set_admin(&admin_.emplace(*admin, loop));
    loop.every(tick_period, [this] {
      client_.on_tick();
      router_.on_tick();
    });
  }

  void start(ConfigStore& store, const HealthMonitor& monitor) {
    router_.cluster().set_monitor(&monitor);
    store.subscribe([this, &loop = loop_](SharedView view) {
      loop.post([this, view = std::move(view)] {
        client_.on_view(view);
        router_.on_view(view);
      });
    });
  }

  void run_probes(HealthMonitor& monitor, ClusterMeters& meters, FilterWatch& watch) {
    loop_.every(health_period, [this, &monitor, &meters, &watch] {
      const ClusterView& view = router_.view();
      monitor.probe(client_, view);
      meters.show(view, monitor.health(view));
      watch.on_tick(router_.shards(), router_.usage());
    });
  }

  void run_comparisons(ReplicaWatch& watch) {
    loop_.every(health_period, [this, &watch] { watch.on_tick(router_.cluster().verifier()); });
  }

  void begin_shutdown() {
    loop_.post([this] { router_.begin_shutdown(); });
  }

  [[nodiscard]] http::Server::WorkerSetup http_worker() {
    return {&loop_, std::bind_front(&api::Front::handle, &front_),
            std::bind_front(&api::Front::admit, &front_)};
  }

  [[nodiscard]] resp::Front& resp_front() { return resp_front_; }

 private:
  EventLoop& loop_;
  std::optional<AdminOnLoop> admin_;
  ShardClient client_;
  Router router_;
  api::Front front_;
  resp::Front resp_front_;
};

RouterServer::RouterServer(const std::vector<EventLoop*>& loops, ConfigStore& store, ClusterAdmin* admin,
                           Acceptor acceptor, const Options& options, const MakeTransport& make_transport)
    : monitor_(boot_clock(), store),
      replica_watch_(boot_clock(), options.verify_period, random_id()),
      http_(std::move(acceptor), open_workers(loops, admin, options, make_transport), options.http) {
  for (const auto& worker : workers_) worker->start(store, monitor_);
  workers_.front()->run_probes(monitor_, meters_, watch_);
  workers_.front()->run_comparisons(replica_watch_);
}

RouterServer::~RouterServer() = default;

std::vector<http::Server::WorkerSetup> RouterServer::open_workers(const std::vector<EventLoop*>& loops,
                                                                  ClusterAdmin* admin, const Options& options,
                                                                  const MakeTransport& make_transport) {
  std::vector<http::Server::WorkerSetup> handlers;
  Options shared = options;
  shared.router.template_gauges = std::make_shared<TemplateGauges>();
  shared.router.unfinished_dumps = std::make_shared<UnfinishedDumps>();
  shared.router.quota_ledgers = std::make_shared<QuotaLedgers>();
  for (EventLoop* loop : loops) {
    workers_.push_back(std::make_unique<Worker>(*loop, admin, shared, make_transport));
    handlers.push_back(workers_.back()->http_worker());
  }
  return handlers;
}

void RouterServer::serve_resp(Acceptor acceptor) {
  http_.also_serve(std::move(acceptor),
                   [this](std::size_t index, const std::shared_ptr<http::Worker>& worker, Socket socket) {
                     workers_[index]->resp_front().serve(worker, std::move(socket));
                   });
}

void RouterServer::stop(std::function<void()> stopped) {
  for (const auto& worker : workers_) worker->begin_shutdown();
  http_.stop(std::move(stopped));
}

}  // namespace bloomery
