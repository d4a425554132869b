#include "common/cluster/view_publisher.hpp"

#include <algorithm>
#include <utility>

namespace bloomery {

void ViewPublisher::subscribe(std::function<void(SharedView)> on_view) {
  {
    const std::lock_guard lock{mutex_};
    subscribers_.push_back({.on_view = std::move(on_view)});
  }
  deliver();
}

SharedView ViewPublisher::latest() const {
  const std::lock_guard lock{mutex_};
  return latest_;
}

void ViewPublisher::set(SharedView view) {
  const std::lock_guard lock{mutex_};
  latest_ = std::move(view);
}

void ViewPublisher::deliver() {
  std::unique_lock lock{mutex_};
  if (std::exchange(delivering_, true)) return;
  const auto behind = [this](const Subscriber& subscriber) { return subscriber.seen != latest_; };
  while (std::ranges::any_of(subscribers_, behind)) {
    // NOLINTNEXTLINE(modernize-loop-convert): subscribers may be added while the lock is released.
    for (std::size_t i = 0; i < subscribers_.size(); ++i) {
      Subscriber& subscriber = subscribers_[i];
      if (!behind(subscriber)) continue;
      subscriber.seen = latest_;
      lock.unlock();
      subscriber.on_view(subscriber.seen);
      lock.lock();
    }
  }
  delivering_ = false;
}

}  // namespace bloomery
