#include "router/service/directory.hpp"

#include <utility>

#include "common/cluster/client/expect_response.hpp"

namespace bloomery {
namespace {

Error unfounded(const ClusterView& view) {
  if (view.store_lost) {
    return make_error(ErrorCode::unavailable,
                      "etcd has lost the cluster's data; run `bloomery cluster recover`");
  }
  return make_error(ErrorCode::unavailable,
                    "the cluster has no shards yet: too few nodes have joined, or etcd has not answered");
}

}  // namespace

SharedDescriptor Directory::cached(std::string_view name) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return nullptr;
  recency_.splice(recency_.begin(), recency_, found->second);
  return *found->second;
}

void Directory::look_up(const std::string& name, Instant give_up_at, Done<SharedDescriptor> done) {
  when_founded(give_up_at, [this, name, give_up_at, done = std::move(done)](const Result<void>& founded) {
    if (!founded) return done(fail(founded.error()));
    client_.call(home_shard(name, shards()), request::Lookup{name}, std::nullopt, give_up_at,
                 [this, name, done](Response response) {
                   auto found = expect_response<response::Filters>(std::move(response));
                   if (!found) return done(fail(found.error()));
                   if (!found->descriptors.empty()) return done(keep(std::move(found->descriptors.front())));
                   forget(name);
                   done(fail(ErrorCode::filter_not_found, "there is no filter \"{}\"", name));
                 });
  });
}

void Directory::find(const FilterTarget& target, Instant give_up_at, Done<SharedDescriptor> done) {
  look_up(target.name, give_up_at, [target, done = std::move(done)](const Result<SharedDescriptor>& found) {
    const auto refusal = found ? target.precondition.refusal(target.name, found->get()) : std::nullopt;
    done(refusal ? fail(*refusal) : found);
  });
}

void Directory::find_if_any(const FilterTarget& target, Instant give_up_at, Done<SharedDescriptor> done) {
  find(target, give_up_at, [target, done = std::move(done)](const Result<SharedDescriptor>& found) {
    if (found || found.error().code != ErrorCode::filter_not_found) return done(found);
    if (const auto refusal = target.precondition.refusal(target.name, nullptr)) return done(fail(*refusal));
    done(SharedDescriptor{});
  });
}

SharedDescriptor Directory::keep(Descriptor descriptor) {
  forget(descriptor.name);
  auto kept = std::make_shared<const Descriptor>(std::move(descriptor));
  recency_.push_front(kept);
  by_name_.emplace(kept->name, recency_.begin());
  if (recency_.size() > capacity_) forget(recency_.back()->name);
  return kept;
}

void Directory::forget(std::string_view name) {
  if (const auto entry = by_name_.extract(name)) recency_.erase(entry.mapped());
}

void Directory::when_founded(Instant give_up_at, Done<void> done) {
  if (view_->founded()) return done({});
  waiters_.push_back({give_up_at, std::move(done)});
}

void Directory::on_view(SharedView view) {
  if (view->id != view_->id) {
    by_name_.clear();
    recency_.clear();
  }
  view_ = std::move(view);
  if (!view_->founded()) return;
  for (const Waiter& waiter : std::exchange(waiters_, {})) waiter.done({});
}

void Directory::on_tick(Instant now) {
  for (Waiter& waiter : std::exchange(waiters_, {})) {
    if (now < waiter.give_up_at) {
      waiters_.push_back(std::move(waiter));
    } else {
      waiter.done(fail(unfounded(*view_)));
    }
  }
}

}  // namespace bloomery
