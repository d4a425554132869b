#include "common/cluster/etcd/presence.hpp"

#include <utility>

namespace bloomery::etcd {
namespace {

constexpr int rounds_per_ttl = 6;
// Leaves time to try another member before the lease runs out.
constexpr Duration lease_timeout = 1s;

}  // namespace

void Presence::announce(const Member& member, ClusterId cluster, std::vector<std::uint32_t> secret_hints) {
  Announcement next = announcement_.value_or(Announcement{});
  next.member = member;
  next.cluster = cluster;
  next.history = mirror_.builder().history();
  next.secret_hints = std::move(secret_hints);
  change_to(next);
}

void Presence::announce_ahead(NewerRecord newer) {
  if (!announcement_) return;
  Announcement next = *announcement_;
  next.ahead = newer;
  change_to(next);
}

void Presence::announce_slow(bool slow) {
  if (!announcement_) return;
  Announcement next = *announcement_;
  next.slow = slow;
  change_to(next);
}

void Presence::change_to(const Announcement& announcement) {
  if (announcement_ == announcement) return;
  announcement_ = announcement;
  next_round_ = {};
  tick();
}

void Presence::withdraw(std::function<void()> done) {
  announcement_.reset();
  if (lease_ == 0) return done();
  gateway_.post("/v3/lease/revoke", lease_request(std::exchange(lease_, 0)), lease_timeout,
                [done = std::move(done)](const Result<std::string>& /*it_lapses_anyway*/) { done(); });
}

void Presence::tick() {
  const Instant now = boot_clock().now();
  if (!announcement_ || busy_ || now < next_round_) return;
  next_round_ = now + Duration{ttl_} / rounds_per_ttl;
  busy_ = true;
  renew();
}

bool Presence::shown() const {
  if (!announcement_) return false;
  const auto& present = mirror_.contents().present;
  const auto held = present.find(announcement_->member.id);
  return held != present.end() && held->second.raw.lease == lease_ && held->second.value == *announcement_;
}

void Presence::renew() {
  const auto on_reply = [this](const Result<std::string>& body) {
    on_lease(body ? parse_lease_reply(*body) : fail(body.error()));
  };
  if (lease_ == 0) return gateway_.post("/v3/lease/grant", grant_request(ttl_), call_timeout, on_reply);
  gateway_.post("/v3/lease/keepalive", lease_request(lease_), lease_timeout, on_reply);
}

void Presence::on_lease(const Result<LeaseId>& lease) {
  if (!lease) return end_round(lease.error());
  if (!announcement_) return end_round({});
  const LeaseId old_lease = std::exchange(lease_, *lease);
  if (lease_ == 0 && old_lease != 0) return renew();
  if (lease_ == 0 || shown()) return end_round({});
  const Put put{keys::present(announcement_->member.id), encode(*announcement_), lease_};
  mirror_.transact({.then = {put}}, call_timeout, [this](const Result<TransactionReply>& reply) {
    end_round(reply ? std::nullopt : std::optional{reply.error()});
  });
}

void Presence::end_round(std::optional<Error> trouble) {
  busy_ = false;
  trouble_ = std::move(trouble);
  // The watch may be on the member that failed.
  if (trouble_) mirror_.refresh_soon();
}

}  // namespace bloomery::etcd
