#include "common/cluster/etcd/mirror.hpp"

#include <spdlog/spdlog.h>

namespace bloomery::etcd {
namespace {

constexpr std::string_view transaction_path = "/v3/kv/txn";
constexpr Duration relist_pause = 200ms;
constexpr Duration burst_length = 5ms;
constexpr Duration complaint_period = 10s;
// Long enough to get past one member that is frozen.
constexpr Duration refresh_timeout = call_timeout + 1s;

}  // namespace

void Mirror::tick() {
  const Instant now = boot_clock().now();
  release([&](const Waiter& waiter) { return waiter.deadline <= now; }, fail(trouble_));
  if (now >= next_list_) list();
}

void Mirror::close() {
  closed_ = true;
  release([](const Waiter&) { return true; }, stopping());
}

void Mirror::refresh(Done<void> done) {
  if (closed_) return done(stopping());
  waiters_.push_back({boot_clock().now() + refresh_timeout, lists_ + 1, std::move(done)});
  list();
}

void Mirror::expect(ClusterId cluster, const History& history) {
  builder_.expect(cluster, history);
  view_behind_ = view_ != nullptr;
  update_view();
}

void Mirror::transact(const Transaction& transaction, Duration timeout, Done<TransactionReply> done) {
  gateway_.post(transaction_path, transaction_request(prefix_, transaction), timeout,
                [this, done = std::move(done)](const Result<std::string>& body) {
                  done(body ? parse_transaction_reply(prefix_, *body) : fail(body.error()));
                });
}

void Mirror::list() {
  if (list_under_way_ || closed_) return;
  list_under_way_ = true;
  if (!version_checked_) return check_version();
  ++lists_;
  // A watch that ran on could overtake the list, which would then look like a rollback.
  gateway_.end_stream();
  gateway_.post(transaction_path, transaction_request(prefix_, {.then = {GetAll{}}}), call_timeout,
                [this](Result<std::string> body) {
                  on_listed(body ? take_list(*std::move(body)) : fail(body.error()));
                });
}

void Mirror::check_version() {
  gateway_.post("/version", "", call_timeout, [this](const Result<std::string>& body) {
    const Result<void> checked = body.and_then(check_version_reply);
    version_checked_ = checked.has_value();
    if (!checked && checked.error().code == ErrorCode::incompatible) unsupported_ = checked.error();
    if (!checked) return on_listed(fail(checked.error()));
    unsupported_.reset();
    list_under_way_ = false;
    list();
  });
}

void Mirror::report_failed_swap(ShardId shard, const std::string& cause) {
  const Instant now = boot_clock().now();
  if (closed_ || now < next_swap_report_) return;
  next_swap_report_ = now + complaint_period;
  spdlog::warn("cannot change the record of shard {}: {}", shard, cause);
}

Result<void> Mirror::take_list(std::string body) {
  if (last_list_ == body) return {};
  const Result<TransactionReply> reply = parse_transaction_reply(prefix_, body);
  if (!reply) return fail(reply.error());
  contents_ = contents_of(*reply);
  last_list_ = std::move(body);
  view_behind_ = true;
  return {};
}

void Mirror::on_listed(const Result<void>& reply) {
  list_under_way_ = false;
  if (closed_) return;
  const Instant now = boot_clock().now();
  next_list_ = now + (reply ? list_period_ : relist_pause);
  if (!reply) {
    trouble_ = reply.error();
    status_.trouble = trouble_.message;
    if (unsupported_ || (complained_at_ && now - *complained_at_ < complaint_period)) return;
    complained_at_ = now;
    spdlog::warn("waiting for {}", trouble_.message);
    return;
  }
  if (std::exchange(complained_at_, std::nullopt)) spdlog::info("etcd answers");

  status_ = {.heard_at = now};
  gateway_.stream(
      "/v3/watch", watch_request(prefix_, contents_.revision + 1),
      [this](std::string_view line) { on_watch_line(line); }, [this] { refresh_soon(); });
  const std::uint64_t listed = lists_;
  update_view();
  release([&](const Waiter& waiter) { return waiter.list <= listed; }, {});
  if (!waiters_.empty()) list();
}

void Mirror::on_watch_line(std::string_view line) {
  const Result<std::vector<KeyValue>> changes = parse_watch_line(prefix_, line);
  if (!changes) {
    gateway_.end_stream();
    return refresh_soon();
  }
  if (changes->empty()) return;
  last_list_.reset();
  for (const KeyValue& change : *changes) contents_.apply(change);
  if (!std::exchange(view_behind_, true)) gateway_.after(burst_length, [this] { update_view(); });
}

void Mirror::update_view() {
  if (!std::exchange(view_behind_, false)) return;
  const std::optional<std::string> old_loss = builder_.loss();
  ClusterView view = builder_.update(contents_);
  const std::optional<std::string>& loss = builder_.loss();
  if (loss && loss != old_loss) spdlog::error("{}", *loss);
  if (old_loss && !loss) spdlog::info("etcd's data is in order again");
  if (view_ && *view_ == view) return;
  view_ = std::make_shared<const ClusterView>(std::move(view));
  on_view_(view_);
}

void Mirror::release(const std::function<bool(const Waiter&)>& due, const Result<void>& result) {
  std::vector<Waiter> released;
  for (Waiter& waiter : std::exchange(waiters_, {})) {
    (due(waiter) ? released : waiters_).push_back(std::move(waiter));
  }
  for (const Waiter& waiter : released) waiter.done(result);
}

}  // namespace bloomery::etcd
