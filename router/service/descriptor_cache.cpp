#include "router/service/descriptor_cache.hpp"

#include <utility>

namespace bloomery {

const SharedDescriptor& DescriptorCache::cached(std::string_view name) {
  static const SharedDescriptor none;
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return none;
  // A move touches three more places in memory, and one that is still in the first quarter needs none.
  Kept& kept = found->second;
  if (moves_ - kept.moved_at >= capacity_ / 4) {
    recency_.splice(recency_.begin(), recency_, kept.place);
    kept.moved_at = ++moves_;
  }
  return kept.filter;
}

void DescriptorCache::look_up(const std::string& name, const RequestContext& context,
                              Done<SharedDescriptor> done) {
  shards_.to_home(name, request::Lookup{name}, context,
                  [this, name, done = std::move(done)](Result<response::Filters> found) {
                    if (!found) return done(fail(found.error()));
                    if (!found->descriptors.empty()) return done(keep(std::move(found->descriptors.front())));
                    forget(name);
                    done(fail(ErrorCode::filter_not_found, "there is no filter \"{}\"", name));
                  });
}

void DescriptorCache::find(const FilterTarget& target, const RequestContext& context,
                           Done<SharedDescriptor> done) {
  look_up(target.name, context, [target, done = std::move(done)](const Result<SharedDescriptor>& found) {
    const auto refusal = found ? target.precondition.refusal(target.name, found->get()) : std::nullopt;
    done(refusal ? fail(*refusal) : found);
  });
}

void DescriptorCache::find_if_any(const FilterTarget& target, const RequestContext& context,
                                  Done<SharedDescriptor> done) {
  find(target, context, [target, done = std::move(done)](const Result<SharedDescriptor>& found) {
    if (!failed_with(found, ErrorCode::filter_not_found)) return done(found);
    if (const auto refusal = target.precondition.refusal(target.name, nullptr)) return done(fail(*refusal));
    done(SharedDescriptor{});
  });
}

void DescriptorCache::test_precondition(const FilterTarget& target, const RequestContext& context,
                                        const Done<void>& done) {
  if (target.precondition.always_holds()) return done({});
  find_if_any(target, context, [done](const Result<SharedDescriptor>& found) {
    done(found.map([](const SharedDescriptor&) {}));
  });
}

SharedDescriptor DescriptorCache::keep(Descriptor descriptor) {
  forget(descriptor.name);
  auto kept = std::make_shared<const KnownFilter>(std::move(descriptor), shards_.view().shards,
                                                  shards_.clock().now());
  recency_.push_front(kept->name);
  by_name_.emplace(std::string_view{kept->name}, Kept{kept, recency_.begin(), ++moves_});
  if (recency_.size() > capacity_) forget(recency_.back());
  return kept;
}

void DescriptorCache::forget(std::string_view name) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return;
  recency_.erase(found->second.place);
  by_name_.erase(found);
}

void DescriptorCache::clear() {
  by_name_.clear();
  recency_.clear();
}

}  // namespace bloomery
