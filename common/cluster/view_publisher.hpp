#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "common/cluster/cluster_view.hpp"

namespace bloomery {

// Hands a store's views to its subscribers: in order, one call at a time and with no lock held, so that a
// subscriber may call the store. One that lags skips to the newest view. Any thread may call it.
class ViewPublisher {
 public:
  void subscribe(std::function<void(SharedView)> on_view);

  // Null before the first view.
  [[nodiscard]] SharedView latest() const;

  // Calls no subscriber, so the store may hold the lock that orders its views. Follow it with deliver().
  void set(SharedView view);
  void deliver();

 private:
  struct Subscriber {
    std::function<void(SharedView)> on_view;
    SharedView seen;
  };

  mutable std::mutex mutex_;
  SharedView latest_;
  std::deque<Subscriber> subscribers_;
  bool delivering_ = false;
};

}  // namespace bloomery
