#include "tests/simulation/node_process.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <utility>

#include "node/server/node.hpp"
#include "tests/simulation/describe.hpp"
#include "tests/simulation/directory.hpp"
#include "tests/simulation/platform.hpp"

namespace bloomery::sim {

// All that ends with the process.
struct NodeProcess::Run {
  std::unique_ptr<Directory> directory;
  EtcdClient store;
  DiskThreads threads;
  std::deque<Loop> loops;
  std::unique_ptr<node::Node> node;
};

NodeProcess::NodeProcess(const Surroundings& around, NodeId id)
    : Process(around.world, fmt::format("node{}", id)),
      around_(around),
      id_(id),
      memory_(around.memory_bytes),
      drive_(world_) {
  spdlog::set_level(spdlog::level::off);  // traces have the notes, with the simulated time
  around_.network.attach(id, *this, *this);
}

NodeProcess::~NodeProcess() { drive_.cut_off_after(0); }

const node::Host* NodeProcess::host(ShardId shard) const {
  if (!run_ || !run_->node) return nullptr;
  const node::Worker& worker = run_->node->worker_of(shard);
  return worker.expects(shard) ? nullptr : worker.host();
}

Result<std::vector<node::Record>> NodeProcess::metadata(ShardId shard) const {
  std::vector<node::Record> records;
  const auto keep = [&records](const node::Record& record) {
    records.push_back(record);
    return Result<void>{};
  };
  return node::read_metadata(drive_.database(Directory::pages), shard, keep).map([&records] {
    return std::move(records);
  });
}

void NodeProcess::start() {
  EtcdModel& etcd = around_.etcd;
  if (running() || etcd.view()->member(id_) == nullptr) return;
  const node::Identity identity{node::Mode::node, id_, etcd.view()->id, etcd.view()->shards};
  std::unique_ptr<Directory> directory;
  if (etcd.reachable_by(*this))
    directory = Directory::open(world_, drive_, {identity.shards, around_.journal_bytes});
  if (!directory) return world_.after(100ms, [this] { start(); });
  world_.trace(name(), "starts{}", directory->stopped_cleanly() ? "" : " after an unclean stop");
  relieve_memory();
  begin_run();
  etcd.set_alive(id_, true);
  around_.auditor.on_start(id_);

  // NOLINTNEXTLINE(modernize-make-unique): its members are built in place, and cannot be moved
  run_.reset(new Run{std::move(directory), {etcd, *this, around_.replace_after}, {world_, drive_, *this}});
  node::Platform platform{*this, {}, run_->threads, [this] { return world_.random.next(); }};
  for (std::size_t loop = 0; loop < around_.loops; ++loop) {
    platform.loops.push_back(&run_->loops.emplace_back(world_, around_.network, *this));
  }
  const auto on_fatal = [this](const std::string& why) {
    if (drive_.cut_off()) return;
    world_.trace(name(), "gives up: {}", why);
    world_.count("node: ended by a disk error");
    between_steps([this] { kill(); });
  };
  node::Tuning tuning = around_.tuning;
  if (world_.random.percent(around_.long_lease_percent))
    tuning.replication.lease = node::timing::longest_lease;
  auto started = node::Node::start({.platform = std::move(platform),
                                    .store = run_->store,
                                    .storage = run_->directory->storage(),
                                    .memory = memory_,
                                    .identity = identity,
                                    .stopped_cleanly = run_->directory->stopped_cleanly(),
                                    .measure_disk = [this] { return drive_.space(); },
                                    .on_fatal = on_fatal,
                                    .tuning = tuning,
                                    .purge_period = around_.purge_period,
                                    .on_step = std::bind_front(&NodeProcess::on_step, this)});
  if (!started) throw Violation{"a node cannot start: " + started.error().message};
  run_->node = *std::move(started);
}

void NodeProcess::kill() {
  if (!running()) return;
  world_.trace(name(), "ends");
  // What was under way may get some of the way.
  drive_.cut_off_after(world_.random.one_of<std::uint64_t>({0, 1, 1, 1, 2, 3}));
  run_->threads.hurry_one();
  drive_.cut_off_after(0);
  run_.reset();
  end_run();
  drive_.on_process_ended();
  stopping_ = false;
  around_.etcd.set_alive(id_, false);
  require(memory_.used() == ballast_.bytes(), "{} ended with memory still charged", name());
}

void NodeProcess::crash() {
  kill();
  drive_.lose_power();
}

void NodeProcess::stop() {
  if (!running() || std::exchange(stopping_, true)) return;
  take([this] { run_->node->hand_over([this] { between_steps([this] { finish_stop(); }); }); });
}

// With a stalled disk it would hang, and be killed.
void NodeProcess::finish_stop() {
  if (!drive_.stalled(false) && run_->node->close() && run_->directory->mark_clean())
    world_.count("node: stopped cleanly");
  crash();
}

void NodeProcess::between_steps(World::Action action) {
  world_.after(200us, [this, action = std::move(action), asker = run()] {
    if (asker == run()) in_mid_step() ? between_steps(action) : action();
  });
}

void NodeProcess::squeeze_memory(std::uint64_t free, bool replies_too) {
  relieve_memory();
  const std::uint64_t room =
      replies_too ? memory_.limit() - std::min(memory_.limit(), memory_.used()) : memory_.free_for_filters();
  ballast_.set(room - std::min(room, free));
}

void NodeProcess::call(Call call, node::ReplyTo reply_to) {
  take([this, call = std::move(call), reply_to = std::move(reply_to)] { run_->node->call(call, reply_to); });
}

void NodeProcess::on_view(SharedView view) { run_->store.on_view(view); }

void NodeProcess::on_frame(const Network::Arrival& arrival) {
  if (arrival.from_router && pause_in_call_) {
    pause_at_reading(world_.random.between(1, 3), *pause_in_call_);
    pause_in_call_.reset();
  }
  run_->loops[arrival.connection % run_->loops.size()].run([&] {
    require(run_->node->on_frame(arrival.frame, arrival.respond), "{} got a malformed frame", name());
  });
}

void NodeProcess::on_step(const node::Host& host, const node::Outbox& out) {
  if (world_.tracing()) {
    for (const node::Diagnostic& line : out.diagnostics) world_.trace(name(), "reports: {}", line.text);
    for (const node::DiskJob& job : out.disk_jobs) world_.trace(name(), "disk {}", describe(job));
  }
  around_.auditor.on_step(id_, host, out);
  for (ShardId shard = 0; shard < host.view().shards; ++shard) {
    if (this->host(shard) == &host && !host.is_idle(shard))
      around_.auditor.check_commits(id_, shard, host.shard(shard).replica.log());
  }
}

}  // namespace bloomery::sim
