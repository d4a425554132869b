#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/cluster/etcd/contents.hpp"
#include "common/cluster/etcd/gateway.hpp"
#include "common/cluster/etcd/view_builder.hpp"
#include "common/cluster/store_status.hpp"

namespace bloomery::etcd {

constexpr Duration call_timeout = 2s;

// Keeps a copy of the cluster's keys. A watch brings changes quickly, and since a watch can miss some without
// a word, everything is listed anew every few seconds and after each break.
class Mirror {
 public:
  Mirror(Gateway& gateway, std::string prefix, Duration list_period, std::function<void(SharedView)> on_view)
      : gateway_(gateway),
        prefix_(std::move(prefix)),
        list_period_(list_period),
        on_view_(std::move(on_view)) {}

  void tick();
  void close();

  // Calls `done` once contents() and view() are no older than this call, or after a few seconds in vain.
  void refresh(Done<void> done);
  void refresh_soon() { next_list_ = {}; }

  void expect(ClusterId cluster, const History& history);
  void transact(const Transaction& transaction, Duration timeout, Done<TransactionReply> done);

  // The view is null until etcd has answered, and may be some milliseconds behind the contents.
  [[nodiscard]] const SharedView& view() const { return view_; }
  [[nodiscard]] const Contents& contents() const { return contents_; }
  [[nodiscard]] const ViewBuilder& builder() const { return builder_; }
  void update_view();

  // Without the alarms.
  [[nodiscard]] const StoreStatus& status() const { return status_; }

  // Set while etcd is too old. Nothing is read from it then.
  [[nodiscard]] const std::optional<Error>& unsupported() const { return unsupported_; }

  // Logs why a swap came to nothing, at most every few seconds.
  void report_failed_swap(ShardId shard, const std::string& cause);

 private:
  struct Waiter {
    Instant deadline;
    std::uint64_t list = 0;  // the first one that will do
    Done<void> done;
  };

  void list();
  void check_version();
  [[nodiscard]] Result<void> take_list(std::string body);
  void on_listed(const Result<void>& reply);
  void on_watch_line(std::string_view line);
  void release(const std::function<bool(const Waiter&)>& due, const Result<void>& result);

  Gateway& gateway_;
  std::string prefix_;
  Duration list_period_;
  std::function<void(SharedView)> on_view_;
  Contents contents_;
  std::optional<std::string> last_list_;  // while the contents are just that, and need not be parsed again
  ViewBuilder builder_;
  SharedView view_;
  bool view_behind_ = false;
  bool list_under_way_ = false;
  bool closed_ = false;
  std::uint64_t lists_ = 0;
  Instant next_list_;
  std::vector<Waiter> waiters_;
  Error trouble_{ErrorCode::unavailable, "etcd does not answer"};
  std::optional<Instant> complained_at_;
  Instant next_swap_report_;
  bool version_checked_ = false;
  std::optional<Error> unsupported_;
  StoreStatus status_;
};

}  // namespace bloomery::etcd
