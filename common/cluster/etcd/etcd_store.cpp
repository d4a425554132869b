#include "common/cluster/etcd/etcd_store.hpp"

#include <spdlog/spdlog.h>

#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/cluster/etcd/absence_writer.hpp"
#include "common/cluster/etcd/joiner.hpp"
#include "common/cluster/etcd/maintenance.hpp"
#include "common/cluster/etcd/mark_writer.hpp"
#include "common/cluster/etcd/member_news.hpp"
#include "common/cluster/etcd/swap_writer.hpp"
#include "common/cluster/view_publisher.hpp"

namespace bloomery {
namespace {

using etcd::Mirror;
using etcd::Step;
using Plan = std::function<Result<Step>(const Mirror&)>;

constexpr Duration tick_period = 100ms;
constexpr Duration pause_after_failure = 1s;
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

class Store final : public EtcdStore {
 public:
  Store(etcd::Gateway::Target target, std::string prefix, EtcdOptions options)
      : options_(std::move(options)),
        gateway_(loop_, std::move(target)),
        mirror_(gateway_, std::move(prefix), options_.list_period,
                [this](SharedView view) { publish(std::move(view)); }) {
    loop_.post([this] { tick(); });
    loop_.every(tick_period, [this] { tick(); });
    thread_ = std::thread{[this] { loop_.run(); }};
  }
  ~Store() override { stop(); }

  void stop() override {
    INVARIANT(!loop_.is_current());
    std::call_once(stop_once_, [this] {
      {
        const std::lock_guard lock{mutex_};
        stopped_ = true;
      }
      loop_.post([this] { shut_down(); });
      thread_.join();
    });
  }

  Result<SharedView> join(Member self, ClusterId id_in_directory, std::optional<std::uint32_t> replicas,
                          std::optional<std::uint32_t> shards, const std::stop_token& cancelled) override {
    const etcd::JoinRequest request{std::move(self), id_in_directory, replicas, shards, options_.node};
    if (const Result<void> checked = etcd::check(request.self); !checked) return fail(checked.error());
    if (const Result<void> checked = check(request.settings_over({})); !checked) return fail(checked.error());

    const auto outcome = std::make_shared<std::promise<Result<SharedView>>>();
    std::future<Result<SharedView>> joined = outcome->get_future();
    const bool taken = submit([this, request, outcome] {
      INVARIANT(!joiner_);
      mirror_.expect(request.cluster, request.role.remembered);
      joiner_.emplace(mirror_, presence_, request,
                      [outcome](Result<SharedView> result) { outcome->set_value(std::move(result)); });
      advance();
    });
    if (!taken) return etcd::stopping();
    const auto cancel = [this] {
      if (joiner_) joiner_->cancel();
    };
    const std::stop_callback on_cancelled{cancelled, [&] { submit(cancel); }};
    return joined.get();
  }

  void follow_history(std::function<void(const History&)> on_history) override {
    submit([this, on_history = std::move(on_history)] {
      on_history_ = on_history;
      tell_history();
    });
  }

  [[nodiscard]] std::optional<StoreStatus> status() const override {
    const std::lock_guard lock{mutex_};
    return status_;
  }

  void subscribe(std::function<void(SharedView)> on_view) override {
    submit([this, on_view = std::move(on_view)] { views_.subscribe(on_view); });
  }

  void swap(std::vector<RecordSwap> swaps) override {
    if (submit([this, swaps] { swaps_.add(swaps); })) return;
    for (const RecordSwap& swap : swaps) swap.done({SwapOutcome::unknown});
  }

  void store_marks(NodeId self, Marks marks) override {
    submit([this, self, marks = std::move(marks)] { marks_.raise(self, marks); });
  }

  void announce_slow(NodeId /*self*/, bool slow) override {
    submit([this, slow] { presence_.announce_slow(slow); });
  }

  void drain(std::string name, Done<void> done) override {
    administer(draining(std::move(name), true), done);
  }
  void undrain(std::string name, Done<void> done) override {
    administer(draining(std::move(name), false), done);
  }

  void remove(std::string name, Done<void> done) override {
    const auto plan = [name = std::move(name)](const Mirror& mirror) {
      return plan_removal(mirror.contents(), *mirror.view(), name);
    };
    administer(unless_lost(plan), done);
  }

  void restore(ClusterView view, Done<void> done) override {
    const auto plan = [view = std::move(view)](const Mirror& mirror) {
      // An emptied etcd no longer knows the last restore's number, and nor may this process; a clock does.
      const auto now_ms = static_cast<std::uint64_t>(boot_clock().unix_time().time_since_epoch() / 1ms);
      return plan_restore(mirror.contents(), view, mirror.builder().history(),
                          std::max(now_ms, mirror.builder().restored_at_ms() + 1));
    };
    administer(plan, done);
  }

 private:
  enum class Admission : std::uint8_t { pending, granted, refused };

  void tick() {
    mirror_.tick();
    presence_.tick();
    marks_.tick();
    if (joiner_ && joiner_->is_member()) absences_.tick();
    if (joiner_)
      maintenance_.compact_if_large(mirror_.contents().revision, options_.compaction_period,
                                    options_.compaction_bytes);
    if (options_.router && mirror_.view()) maintenance_.poll_alarms();
    advance();
    const std::lock_guard lock{mutex_};
    status_ = mirror_.status();
    status_.alarms = maintenance_.alarms();
  }

  void advance() {
    admit_router();
    tell_history();
    if (const auto& unsupported = mirror_.unsupported(); unsupported && joiner_)
      joiner_->cancel(*unsupported);
    if (joiner_) joiner_->advance();
    if (joiner_ ? joiner_->is_member() : options_.router && admission_ != Admission::refused)
      record_history();
  }

  // Until etcd shows a founded cluster, its history may be still to come.
  void admit_router() {
    if (!options_.router || admission_ != Admission::pending) return;
    const auto& unsupported = mirror_.unsupported();
    const Result<void> allowed =
        unsupported ? fail(*unsupported) : etcd::may_route(mirror_.builder().history(), *options_.router);
    if (!allowed) {
      admission_ = Admission::refused;
      options_.router->on_refused(allowed.error());
    } else if (mirror_.view() && mirror_.view()->founded()) {
      admission_ = Admission::granted;
    }
  }

  void tell_history() {
    const History& history = mirror_.builder().history();
    if (on_history_ && std::exchange(history_told_, history) != history) on_history_(history);
  }

  // Raises the version once every member speaks a newer one, writes back what etcd has forgotten, and adds
  // the credentials that this process requires.
  void record_history() {
    mirror_.update_view();
    if (!mirror_.view() || mirror_.view()->store_lost || recording_ || boot_clock().now() < next_recording_)
      return;
    History known = mirror_.builder().history();
    known.merge({.had_tokens = options_.router && options_.router->has_tokens,
                 .had_secret = !options_.node.secret.empty()});
    const std::optional<etcd::Transaction> transaction = plan_history(mirror_.contents(), known);
    if (!transaction) return;
    recording_ = true;
    mirror_.transact(*transaction, etcd::call_timeout, [this](const auto& reply) {
      if (!reply) next_recording_ = boot_clock().now() + pause_after_failure;
      mirror_.refresh([this](const Result<void>& /*stale_plans_do_not_succeed*/) { recording_ = false; });
    });
  }

  void publish(SharedView view) {
    admit_router();
    if (admission_ == Admission::refused) return;
    tell_history();
    if (view->founded() && std::exchange(version_logged_, view->version) != view->version) {
      spdlog::info("the cluster is at version {}", view->version);
    }
    news_.show(view);
    views_.set(std::move(view));
    views_.deliver();
    loop_.post([this] { advance(); });
  }

  // False once the store is stopping. A task that is taken runs before the stop.
  bool submit(std::function<void()> task) {
    const std::lock_guard lock{mutex_};
    if (!stopped_) loop_.post(std::move(task));
    return !stopped_;
  }

  void administer(Plan plan, const Done<void>& done) {
    if (!submit([this, plan = std::move(plan), done] { carry_out(mirror_, plan, done); }))
      done(etcd::stopping());
  }

  void shut_down() {
    const auto close = [this] {
      loop_.post([this] {
        mirror_.close();
        gateway_.close();
        loop_.stop();
      });
    };
    if (!joiner_) return close();
    joiner_->cancel();
    marks_.flush([this, close] { joiner_->retire(close); });
  }

  EtcdOptions options_;
  EventLoop loop_;
  ViewPublisher views_;
  etcd::Gateway gateway_;
  Mirror mirror_;
  etcd::Presence presence_{gateway_, mirror_, options_.presence_ttl};
  etcd::Maintenance maintenance_{gateway_};
  etcd::SwapWriter swaps_{mirror_, presence_};
  etcd::MarkWriter marks_{mirror_};
  etcd::AbsenceWriter absences_{mirror_, presence_, options_.node.replace_after};
  etcd::MemberNews news_;
  std::optional<etcd::Joiner> joiner_;
  Admission admission_ = Admission::pending;
  std::function<void(const History&)> on_history_;
  std::optional<History> history_told_;
  bool recording_ = false;
  Instant next_recording_;
  ProtocolVersion version_logged_ = 0;
  mutable std::mutex mutex_;
  StoreStatus status_;
  bool stopped_ = false;
  std::once_flag stop_once_;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<EtcdStore>> EtcdStore::open(const EtcdOptions& options) {
  const Result<etcd::Endpoints> endpoints = etcd::parse_urls(options.urls);
  if (!endpoints) return fail(endpoints.error());
  Result<std::string> prefix = etcd::key_prefix(options.cluster);
  if (!prefix) return fail(prefix.error());
  const Result<TlsContext> tls = etcd::tls_towards(*endpoints, options.access);
  if (!tls) return fail(tls.error());
  etcd::Gateway::Target target{endpoints->addresses, *tls, options.access.user, options.access.password};
  return std::make_unique<Store>(std::move(target), std::move(*prefix), options);
}

}  // namespace bloomery
