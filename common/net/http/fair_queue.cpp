#include "common/net/http/fair_queue.hpp"

#include <algorithm>

namespace bloomery::http {
namespace {

// A connection is light beside one that has this many times its usage.
constexpr std::uint64_t light_ratio = 8;

// In a connection's usage a request counts for little beside its bytes, or one that sends single keys would
// not stand out from many that send batches.
constexpr std::uint64_t flow_request_cost = 256;

constexpr int rest_ratio = 2;

Duration longest_work_on(std::size_t bytes) {
  constexpr std::size_t bytes_per_microsecond = 100;
  return Duration{static_cast<Duration::rep>(bytes / bytes_per_microsecond)};
}

bool has_open_window(Client& client, Instant now) {
  if (now < client.rests_until) return false;
  if (client.bytes_in_flight < FairQueue::window_bytes) return true;
  if (now - client.started_at < FairQueue::window_timeout + 2 * longest_work_on(client.bytes_in_flight))
    return false;
  // Its requests for other shards must not wait behind these.
  client.bytes_in_flight = 0;
  ++client.window;
  return true;
}

}  // namespace

// Both write seldom, so that the loops do not fight over the cache line.
void Contention::note_heavy(std::uint64_t client, std::uint64_t usage, Instant now) {
  Usage busiest = busiest_flow_.load(std::memory_order_relaxed);
  if (usage - usage / 4 <= busiest.at(now)) return;
  busiest.set(usage, now);
  its_client_.store(client, std::memory_order_relaxed);
  busiest_flow_.store(busiest, std::memory_order_relaxed);
}

void Contention::note_company(std::uint64_t client, std::uint64_t usage, Instant now) {
  if (holds(now + memory - memory / 8)) return;
  const std::uint64_t busiest = busiest_flow_.load(std::memory_order_relaxed).at(now);
  if (busiest < flow_request_cost / 2) return;
  if (client != its_client_.load(std::memory_order_relaxed) || usage * light_ratio < busiest)
    until_.store(now + memory, std::memory_order_relaxed);
}

bool FairQueue::try_start(Flow& flow, const Work& work, Instant now) {
  Client& client = flow.client();
  flow.cost_ = request_cost + work.new_bytes;
  flow.bytes_ = work.bytes;
  const std::uint64_t usage = flow.usage_.add(flow_request_cost + work.new_bytes, now);
  const std::uint64_t busiest = client.busiest_flow.at(now);
  if (usage > busiest) client.busiest_flow.set(usage, now);
  flow.light_ = usage * light_ratio < busiest;

  const bool heavy = client.usage.add(flow.cost_, now) > heavy_usage || client.waits();
  if (heavy) contention_->note_heavy(client.id, usage, now);
  if (work.is_company) contention_->note_company(client.id, usage, now);
  flow.throttled_ = heavy && contention_->holds(now);
  if (flow.throttled_) return false;
  light_started_ = light_started_ || !heavy;
  begin(flow, now);
  return true;
}

void FairQueue::begin(Flow& flow, Instant now) {
  Client& client = flow.client();
  client.bytes_in_flight += flow.bytes_;
  if (!flow.light_) client.started_at = now;
  flow.started_at_ = now;
  flow.window_ = client.window;
  flow.in_flight_ = true;
}

void FairQueue::wait(Flow& flow, std::function<void()> start) {
  Client& client = flow.client();
  if (!client.waits()) {
    if (waiting_.empty()) light_started_ = false;  // it may be long past
    client.virtual_time = std::max(client.virtual_time, virtual_time_);
    waiting_.push_back(&client);
  }
  Client::Waiters& waiters = flow.light_ ? client.light : client.heavy;
  flow.place_ = waiters.insert(waiters.end(), {&flow, std::move(start)});
}

void FairQueue::withdraw(Flow& flow) {
  Client& client = flow.client();
  // It may own the flow.
  const std::function<void()> start = std::move(flow.place_->start);
  (flow.light_ ? client.light : client.heavy).erase(flow.place_);
  if (!client.waits()) std::erase(waiting_, &client);
}

void FairQueue::finish(Flow& flow, std::size_t reply_bytes, const Clock& clock) {
  if (!std::exchange(flow.in_flight_, false)) return;
  Client& client = flow.client();
  if (flow.window_ == client.window) client.bytes_in_flight -= flow.bytes_;
  const bool must_rest = flow.throttled_ && flow.bytes_ > large_request_bytes;
  if (reply_bytes < request_cost && !must_rest) return;

  const Instant now = clock.now();
  if (must_rest) {
    // Beyond that, it was waiting and not working.
    const Duration worked = std::min(now - flow.started_at_, longest_work_on(flow.bytes_));
    client.rests_until = std::max(client.rests_until, now + rest_ratio * worked);
  }
  flow.usage_.add(reply_bytes, now);
  client.usage.add(reply_bytes, now);
  if (flow.throttled_) client.virtual_time += reply_bytes;
}

bool FairQueue::run_turn(Instant now) {
  if (!contention_->holds(now)) {
    while (!empty()) start_next(*waiting_.back(), now);
    return false;
  }
  const bool may_yield = !std::exchange(yielded_, false);
  for (std::size_t spent = 0;;) {
    const bool only_light = may_yield && light_started_;
    yielded_ = only_light;
    Client* client = next_client(now, only_light);
    if (client == nullptr) break;
    const Flow& flow = *(client->light.empty() ? client->heavy : client->light).front().flow;
    if (spent > 0 && spent + flow.cost_ > turn_cost) break;
    spent += flow.cost_;
    light_started_ = light_started_ || flow.light_;
    start_next(*client, now);
  }
  light_started_ = false;
  return next_client(now, false) != nullptr;
}

Client* FairQueue::next_client(Instant now, bool only_light) {
  Client* next = nullptr;
  for (Client* client : waiting_) {
    if (client->light.empty() && !has_open_window(*client, now)) continue;
    if (next == nullptr || client->virtual_time < next->virtual_time) next = client;
  }
  return next != nullptr && only_light && next->light.empty() ? nullptr : next;
}

void FairQueue::start_next(Client& client, Instant now) {
  Client::Waiters& waiters = client.light.empty() ? client.heavy : client.light;
  const Client::Waiter next = std::move(waiters.front());
  waiters.pop_front();
  if (!client.waits()) std::erase(waiting_, &client);
  virtual_time_ = std::max(virtual_time_, client.virtual_time);
  client.virtual_time += next.flow->cost_;
  begin(*next.flow, now);
  next.start();
}

void FairQueue::clear() {
  for (Client* client : std::exchange(waiting_, {})) {
    client->light.clear();
    client->heavy.clear();
  }
}

bool FairQueue::is_heavy(const Flow& flow, Instant now) {
  return !flow.light_ && (flow.client().waits() || flow.client().usage.at(now) > heavy_usage);
}

}  // namespace bloomery::http
