#include "common/net/http/server.hpp"

#include <fmt/chrono.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <utility>

#include "common/net/http/connection.hpp"

namespace bloomery::http {
namespace {

constexpr std::size_t discard_bytes = 64 * limits::kib;
constexpr Duration stop_poll = 5ms;

// Clients must not take the files that storage and the links to other processes need.
std::size_t affordable_connections() {
  constexpr rlim_t spare_files = 1024;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return files.rlim_cur - std::min(files.rlim_cur / 4, spare_files);
}

std::string current_date() { return fmt::format("{:%a, %d %b %Y %T} GMT", fmt::gmtime(std::time(nullptr))); }

std::shared_ptr<Worker> make_worker(Server::WorkerSetup setup, const Options& options,
                                    std::shared_ptr<Budget> budget, std::shared_ptr<Contention> contention) {
  const Duration shortest = std::min({options.idle_timeout, options.transfer_timeout, options.pressed_timeout,
                                      options.stop_timeout, options.longest_wait});
  return std::make_shared<Worker>(Worker{.loop = *setup.loop,
                                         .handler = std::move(setup.handler),
                                         .admit = std::move(setup.admit),
                                         .options = options,
                                         .budget = std::move(budget),
                                         .queue = FairQueue{std::move(contention)},
                                         .tick = std::clamp<Duration>(shortest / 4, 1ms, 1s),
                                         .date = current_date(),
                                         .discarded = std::vector<char>(discard_bytes)});
}

void tick(Worker& worker) {
  worker.now += worker.tick;
  worker.date = current_date();
  worker.clients.sweep();
  for (Connection* connection : worker.connections) connection->on_tick();
}

void stop_worker(Worker& worker, std::function<void()> stopped) {
  worker.stopping = true;
  worker.streams_end = worker.after(worker.options.stop_timeout);
  for (Connection* connection : worker.connections) connection->on_stop();
  // Polled, since a connection's destructor may also run while its loop is being destroyed.
  worker.loop.every(stop_poll, [worker = &worker, stopped = std::move(stopped)]() mutable {
    if (stopped && worker->connections.empty()) std::exchange(stopped, nullptr)();
  });
}

}  // namespace

Server::Server(Acceptor acceptor, std::vector<WorkerSetup> setups, const Options& options)
    : acceptor_(std::move(acceptor)),
      budget_(std::make_shared<Budget>(options.buffered_bytes)),
      buffered_(metrics::http_buffered, [budget = budget_] { return static_cast<double>(budget->used()); }) {
  Options share = options;
  share.connections = std::min(options.connections, affordable_connections()) / setups.size();
  const auto contention = std::make_shared<Contention>();
  for (WorkerSetup& setup : setups) {
    const auto worker = workers_.emplace_back(make_worker(std::move(setup), share, budget_, contention));
    // The queue owns the connections that wait, and they own the worker. This parts them when the loop goes.
    const std::shared_ptr<Worker> until_loop_ends{worker.get(),
                                                  [worker](Worker* /*same*/) { worker->queue.clear(); }};
    worker->loop.every(worker->tick, [until_loop_ends] { tick(*until_loop_ends); });
  }
  start(acceptor_, [](std::size_t /*setup*/, const std::shared_ptr<Worker>& worker, Socket socket) {
    serve_http(worker, std::move(socket));
  });
}

void Server::also_serve(Acceptor acceptor, Serve serve) {
  start(second_acceptor_.emplace(std::move(acceptor)), std::move(serve));
}

void Server::start(Acceptor& acceptor, Serve serve) {
  std::vector<EventLoop*> loops;
  for (const auto& worker : workers_) loops.push_back(&worker->loop);
  acceptor.start(
      loops, [loops, workers = workers_, serve = std::move(serve)](EventLoop& loop, Socket socket) {
        const auto index = static_cast<std::size_t>(std::ranges::find(loops, &loop) - loops.begin());
        const auto& worker = workers[index];
        if (worker->stopping || worker->connections.size() >= worker->options.connections) return;
        serve(index, worker, std::move(socket));
      });
}

std::size_t Server::buffered_bytes() const { return budget_->used(); }

void Server::stop(std::function<void()> stopped) {
  acceptor_.stop();
  if (second_acceptor_) second_acceptor_->stop();
  const auto running = std::make_shared<std::atomic<std::size_t>>(workers_.size());
  const std::function<void()> one_stopped = [running, stopped = std::move(stopped)] {
    if (running->fetch_sub(1) == 1) stopped();
  };
  for (const auto& worker : workers_) {
    worker->loop.post([worker, one_stopped] { stop_worker(*worker, one_stopped); });
  }
}

}  // namespace bloomery::http
