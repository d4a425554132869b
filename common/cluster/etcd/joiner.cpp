#include "common/cluster/etcd/joiner.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "common/base/quote.hpp"
#include "common/base/random.hpp"

namespace bloomery::etcd {
namespace {

constexpr Duration retry_pause = 500ms;
constexpr Duration reminder_period = 10s;
// etcd ends leases late, and later still after an election.
constexpr Duration lapse_margin = 3s;

}  // namespace

void Joiner::advance() {
  mirror_.update_view();
  const SharedView view = mirror_.view();
  if (!view || retired_ || busy_ || boot_clock().now() < not_before_) return;
  if (!done_) follow_membership(*view);
  if (registered_) return;

  if (const Result<void> allowed = may_join(mirror_.contents(), *view, mirror_.builder().history(), request_);
      !allowed) {
    return refuse(allowed.error());
  }
  if (view->store_lost && request_.cluster == 0) {
    return explain("waiting to join: " + mirror_.builder().loss().value_or(""));
  }
  if (!view->store_lost) {
    if (wait_for_rival()) return;
    if (const Result<void> allowed = may_replace(mirror_.contents(), *view, request_); !allowed) {
      const Error& error = allowed.error();
      return error.code == ErrorCode::unavailable ? explain("waiting to join: " + error.message)
                                                  : refuse(error);
    }
  }

  // Presence comes first, so that a new member is never taken for one that is down.
  announce();
  if (!presence_.shown()) return wait_for_presence(*view);
  view->store_lost ? succeed() : register_node();
}

void Joiner::announce() {
  presence_.announce(request_.self, request_.cluster, secret_hints(request_.role.secret));
}

// A member that has not changed needs no write, so it serves even if etcd is full.
void Joiner::wait_for_presence(const ClusterView& view) {
  const std::optional<Error>& trouble = presence_.trouble();
  if (!trouble || !done_) return;
  Member self = request_.self;
  const Member* recorded = view.member(self.id);
  self.draining = recorded != nullptr && recorded->draining;
  if (view.store_lost || !view.founded() || !mirror_.contents().has_on_record(self)) {
    return explain("waiting for " + trouble->message);
  }
  explain("serving without a lease from " + trouble->message);
  succeed();
}

void Joiner::follow_membership(const ClusterView& view) {
  const Member* self = view.member(request_.self.id);
  if (self == nullptr || view.store_lost || !view.founded() ||
      mirror_.contents().recorded_version(self->id) != request_.self.version) {
    registered_ = false;
  }
  if (self == nullptr || view.store_lost) return;
  request_.self.draining = self->draining;
  request_.cluster = view.id;
  request_.replicas = view.replicas;
  request_.shards = view.shards;
  announce();
}

// A process that runs under this node's name, or from a copy of its directory. Null if there is none.
const Member* Joiner::rival() const {
  const Contents& contents = mirror_.contents();
  const Member& self = request_.self;
  const auto twin = contents.present.find(self.id);
  if (request_.starting && twin != contents.present.end() &&
      twin->second.value.member.address != self.address) {
    return &twin->second.value.member;
  }
  const Member* namesake = contents.member_named(self.name);
  return namesake != nullptr && namesake->id != self.id && contents.present.contains(namesake->id) ? namesake
                                                                                                   : nullptr;
}

bool Joiner::wait_for_rival() {
  const Member* other = rival();
  if (other == nullptr) {
    rival_seen_at_.reset();
    return false;
  }
  const Instant now = boot_clock().now();
  if (!rival_seen_at_) rival_seen_at_ = now;
  if (now - *rival_seen_at_ < presence_.ttl() + lapse_margin) {
    explain(fmt::format("waiting to see whether node {} at {} is down", quote(other->name), other->address));
  } else if (other->id == request_.self.id) {
    refuse(make_error(ErrorCode::precondition_failed,
                      "a copy of this data directory is running at {}, as node {}; stop that one, or start "
                      "this one with an empty directory",
                      other->address, quote(other->name)));
  } else {
    refuse(make_error(ErrorCode::precondition_failed,
                      "a node named {} is running at {}; stop it, or choose another --name",
                      quote(other->name), other->address));
  }
  return true;
}

void Joiner::register_node() {
  const Contents& contents = mirror_.contents();
  if (const auto joining = plan_join(contents, request_)) return commit(*joining);
  if (const auto founding = plan_founding(contents, random_id())) return commit(*founding);
  const SharedView view = mirror_.view();
  if (!view->founded()) {
    explain(
        fmt::format("waiting for more nodes: {} of {} have joined", view->members.size(), view->replicas));
  }
  registered_ = true;
  follow_membership(*view);
  succeed();
}

void Joiner::commit(const Transaction& transaction) {
  busy_ = true;
  mirror_.transact(transaction, call_timeout, [this](const Result<TransactionReply>& reply) {
    if (!reply && !retired_) {
      explain("waiting for " + reply.error().message);
      not_before_ = boot_clock().now() + retry_pause;
    }
    mirror_.refresh([this](const Result<void>& /*stale_plans_do_not_succeed*/) {
      busy_ = false;
      advance();
    });
  });
}

void Joiner::succeed() {
  request_.starting = false;
  if (const auto done = std::exchange(done_, nullptr)) done(mirror_.view());
}

void Joiner::refuse(const Error& error) {
  if (const auto done = std::exchange(done_, nullptr)) return retire([done, error] { done(fail(error)); });
  explain(error.message);
  // Or a later restore would take the node for a member.
  if (mirror_.contents().removed.contains(request_.self.id)) retire([] {});
}

void Joiner::cancel(const Error& cause) {
  if (done_) refuse(cause);
}

void Joiner::retire(std::function<void()> done) {
  retired_ = true;
  presence_.withdraw(std::move(done));
}

void Joiner::explain(const std::string& reason) {
  const Instant now = boot_clock().now();
  if (reason == reason_ && now - explained_at_ < reminder_period) return;
  reason_ = reason;
  explained_at_ = now;
  spdlog::warn("{}", reason);
}

}  // namespace bloomery::etcd
