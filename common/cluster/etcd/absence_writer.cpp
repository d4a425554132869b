#include "common/cluster/etcd/absence_writer.hpp"

#include "common/cluster/etcd/plans.hpp"

namespace bloomery::etcd {

void AbsenceWriter::tick() {
  // A node that cannot keep its own presence learns nothing from the lack of another's.
  if (!presence_.shown() || presence_.trouble() || !mirror_.status().trouble.empty()) return;
  mirror_.update_view();
  const SharedView view = mirror_.view();
  const Instant now = boot_clock().now();
  const std::optional<AbsenceWatch::Change> change = watch_.observe(*view, now);
  if (!change || busy_ || now < not_before_) return;
  busy_ = true;
  const Transaction transaction =
      plan_absence(mirror_.contents(), *view->member(change->node), change->absent);
  mirror_.transact(transaction, call_timeout, [this](const Result<TransactionReply>& reply) {
    if (!reply) not_before_ = boot_clock().now() + call_timeout;
    mirror_.refresh([this](const Result<void>& /*stale_plans_do_not_succeed*/) { busy_ = false; });
  });
}

}  // namespace bloomery::etcd
