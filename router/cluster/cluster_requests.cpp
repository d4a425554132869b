#include "router/cluster/cluster_requests.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "common/base/limits.hpp"

namespace bloomery {
namespace {

constexpr Duration survey_timeout = 5s;

tl::unexpected<Error> no_cluster(std::string_view operation) {
  return fail(ErrorCode::invalid_request,
              "{} is for a cluster of nodes; this is `bloomery serve`, one process with no etcd", operation);
}

void take_down(Testimony& testimony, ShardId shard, const Response& response) {
  if (const auto* report = std::get_if<response::Report>(&response)) {
    // Damage may have cost the replica its record, and then it vouches for nothing.
    if (report->damage.empty() || report->record.version > 0) testimony.records[shard] = report->record;
  } else if (const auto* error = std::get_if<Error>(&response);
             error != nullptr && error->code == ErrorCode::invalid_request) {
    testimony.first_denied = std::min(testimony.first_denied, shard);
  }
}

}  // namespace

void ClusterRequests::on_view(SharedView view) {
  verifier_.on_view(view);
  view_ = std::move(view);
}

void ClusterRequests::drain(std::string name, Done<void> done) {
  if (admin_ == nullptr) return done(no_cluster("drain"));
  admin_->drain(std::move(name), std::move(done));
}

void ClusterRequests::undrain(std::string name, Done<void> done) {
  if (admin_ == nullptr) return done(no_cluster("undrain"));
  admin_->undrain(std::move(name), std::move(done));
}

void ClusterRequests::remove(std::string name, Done<void> done) {
  if (admin_ == nullptr) return done(no_cluster("remove"));
  admin_->remove(std::move(name), std::move(done));
}

void ClusterRequests::verify(ShardId first, std::uint32_t count, Done<std::vector<Comparison>> done) {
  if (!view_->founded())
    return done(fail(ErrorCode::unavailable, "this router knows of no shards to verify"));
  if (first >= view_->shards) {
    return done(
        fail(ErrorCode::invalid_request, "first is {}; the shards are 0 to {}", first, view_->shards - 1));
  }
  verifier_.verify(first, std::min(count, view_->shards - first), std::move(done));
}

void ClusterRequests::recover(const RecoveryOptions& options, Done<Recovery> done) {
  if (admin_ == nullptr) return done(no_cluster("recover"));
  if (cluster_to_reach(*view_) == 0) {
    const bool several =
        std::ranges::any_of(view_->cluster_of, [](const auto& node) { return node.second != 0; });
    return done(fail(ErrorCode::precondition_failed, "{}",
                     several
                         ? "nodes of several clusters are running; stop all but those of one"
                         : "no node of an earlier cluster has announced itself in etcd; start them first"));
  }
  const std::uint32_t shards = view_->founded() ? view_->shards : limits::shards;
  survey(shards,
         [this, view = view_, options, done = std::move(done)](const std::vector<Testimony>& testimonies) {
           const Result<ClusterView> next = rebuild_view(*view, testimonies, options);
           if (!next) return done(fail(next.error()));
           if (!view->store_lost && next->records == view->records) return done(Recovery{*next, false});
           admin_->restore(*next, [recovery = Recovery{*next, true}, done](const Result<void>& restored) {
             done(restored.map([&] { return recovery; }));
           });
         });
}

void ClusterRequests::survey(std::uint32_t shards, std::function<void(const std::vector<Testimony>&)> done) {
  struct Tally {
    std::vector<Testimony> testimonies;
    std::size_t awaited = 0;
    std::function<void(const std::vector<Testimony>&)> done;
  };
  const auto tally = std::make_shared<Tally>(Tally{.done = std::move(done)});
  for (Member& node : witnesses(*view_)) tally->testimonies.push_back({std::move(node)});
  tally->awaited = tally->testimonies.size() * shards;
  if (tally->awaited == 0) return tally->done({});

  const Instant give_up_at = clock_.now() + survey_timeout;
  for (Testimony& testimony : tally->testimonies) {
    for (ShardId shard = 0; shard < shards; ++shard) {
      client_.ask(testimony.node, shard, request::Inspect{}, give_up_at,
                  [tally, &testimony, shard](const Response& response) {
                    take_down(testimony, shard, response);
                    if (--tally->awaited == 0) tally->done(tally->testimonies);
                  });
    }
  }
}

}  // namespace bloomery
