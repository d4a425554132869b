#include "common/cluster/etcd/mark_writer.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace bloomery::etcd {
namespace {

constexpr Duration mark_period = 1s;
constexpr Duration mark_burst = 60 * mark_period;
constexpr Duration mark_spacing = 30ms;  // by when the watch has shown the last write

}  // namespace

void MarkWriter::raise(NodeId self, const Marks& marks) {
  self_ = self;
  raise_marks(wanted_, marks);
  stored_in_.reset();
  tick();
}

std::optional<Transaction> MarkWriter::plan() const {
  const SharedView& view = mirror_.view();
  if (wanted_.empty() || !view || !view->founded() || view->store_lost) return std::nullopt;
  return mirror_.contents().marks.plan(self_, wanted_, *view);
}

void MarkWriter::tick() {
  const Instant now = boot_clock().now();
  if (busy_ || now < std::max(not_before_, paid_until_)) return;
  const std::pair held{mirror_.view(), mirror_.contents().revision};
  if (stored_in_ == held) return;
  const std::optional<Transaction> transaction = plan();
  if (!transaction) {
    stored_in_ = held;
    return;
  }
  busy_ = true;
  paid_until_ = std::max(paid_until_, now - mark_burst) + mark_period;
  mirror_.transact(*transaction, call_timeout, [this](const Result<TransactionReply>& reply) {
    busy_ = false;
    if (flush_waiting_) return flush(std::exchange(flush_waiting_, {}));
    not_before_ = boot_clock().now() + (reply ? mark_spacing : mark_period);
    if (std::exchange(failing_, !reply) || reply) return;
    spdlog::warn("etcd takes no marks, so only peers can tell an older copy of a data directory: {}",
                 reply.error().message);
  });
}

void MarkWriter::flush(const std::function<void()>& done) {
  if (busy_) {
    flush_waiting_ = done;
    return;
  }
  const std::optional<Transaction> transaction = plan();
  wanted_.clear();
  if (!transaction) return done();
  mirror_.transact(*transaction, mark_period,
                   [done](const Result<TransactionReply>& /*either_way*/) { done(); });
}

}  // namespace bloomery::etcd
