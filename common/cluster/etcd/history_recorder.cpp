#include "common/cluster/etcd/history_recorder.hpp"

#include "common/cluster/etcd/plans.hpp"

namespace bloomery::etcd {

void HistoryRecorder::advance() {
  constexpr Duration pause_after_failure = 1s;
  mirror_.update_view();
  if (!mirror_.view() || mirror_.view()->store_lost || busy_ || boot_clock().now() < not_before_) return;
  History known = mirror_.builder().history();
  known.merge(own_);
  const std::optional<Transaction> transaction = plan_history(mirror_.contents(), known);
  if (!transaction) return;
  busy_ = true;
  mirror_.transact(*transaction, call_timeout, [this, pause_after_failure](const auto& reply) {
    if (!reply) not_before_ = boot_clock().now() + pause_after_failure;
    mirror_.refresh([this](const Result<void>& /*stale_plans_do_not_succeed*/) { busy_ = false; });
  });
}

}  // namespace bloomery::etcd
