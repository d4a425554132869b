#include "router/cluster/cluster_requests.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/cluster/upgrade.hpp"

namespace bloomery {
namespace {

constexpr Duration survey_timeout = 5s;
constexpr Duration absent_timeout = 2s;  // for a node that etcd takes for down

tl::unexpected<Error> no_cluster(std::string_view operation) {
  return fail(ErrorCode::invalid_request,
              "{} is for a cluster of nodes; this is `bloomery serve`, one process with no etcd", operation);
}

void record_response(NodeSurvey& survey, ShardId shard, const Response& response) {
  if (const auto* report = std::get_if<response::Report>(&response)) {
    survey.reports[shard] = *report;
    // Damage may have cost the replica its record, and then it vouches for nothing.
    if (report->damage.empty() || report->record.version > 0) survey.records[shard] = report->record;
  } else if (const auto* error = std::get_if<Error>(&response);
             error != nullptr && error->code == ErrorCode::invalid_request) {
    survey.first_denied = std::min(survey.first_denied, shard);
  }
}

// A router that cannot reach a running node knows nothing of a loss, and must not suggest one.
Result<void> check_all_heard(const std::vector<ShardCopy>& copies) {
  for (const ShardCopy& copy : copies) {
    if (!copy.lost() || copy.open_loss != 0 || copy.busy.empty()) continue;
    return fail(ErrorCode::precondition_failed,
                "no answer from {}, which etcd has as running and which may hold every key of shard {}; if a "
                "node is starting, wait for it, and otherwise check this router's --cluster-secret, TLS and "
                "network",
                fmt::join(copy.busy, ", "), copy.shard);
  }
  return {};
}

// etcd knows which in-sync replicas run, but only they know whether they are older or damaged copies (R18).
Result<void> check_removable(const Member& leaving, const ClusterView& view,
                             std::vector<NodeSurvey> surveys) {
  std::erase_if(surveys, [&](const NodeSurvey& survey) { return survey.node.id == leaving.id; });
  for (const ShardCopy& copy : best_copies(view, view, surveys)) {
    if (!copy.record.includes(leaving.id) || !copy.lost() || copy.open_loss != 0) continue;
    return fail(ErrorCode::precondition_failed,
                "node {} may hold the last in-sync replica of shard {}, since no node that answers has a "
                "current one; start the nodes that are down, with their data directories. If they are gone "
                "for good, `bloomery cluster recover` lists what would be lost",
                quote(leaving.name), copy.shard);
  }
  return {};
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
  const auto member = std::ranges::find(view_->members, name, &Member::name);
  if (member == view_->members.end() || view_->store_lost || view_->alive.contains(member->id) ||
      std::ranges::none_of(view_->records, [&](const auto& record) { return record.includes(member->id); })) {
    return admin_->remove(std::move(name), std::move(done));
  }
  survey_nodes(view_->shards, [this, view = view_, leaving = *member,
                               done = std::move(done)](const std::vector<NodeSurvey>& surveys) {
    const Result<void> allowed = check_removable(leaving, *view, surveys);
    allowed ? admin_->remove(leaving.name, done) : done(allowed);
  });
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
  survey_nodes(shards,
               [this, view = view_, options, done = std::move(done)](const std::vector<NodeSurvey>& surveys) {
                 conclude(*view, surveys, options, done);
               });
}

void ClusterRequests::conclude(const ClusterView& view, const std::vector<NodeSurvey>& surveys,
                               const RecoveryOptions& options, const Done<Recovery>& done) {
  Result<ClusterView> next = rebuild_view(view, surveys, options);
  if (!next) return done(fail(next.error()));
  const bool force = options.force || options.accept_loss;
  const Result<void> confirmed = check_confirmed(*next, surveys, force);
  if (!confirmed && view.store_lost) {
    if (!force) return done(fail(confirmed.error()));
    reserve_for_silent(*next, surveys);
  }
  // A node that had just died when the survey began no longer counts as running.
  ClusterView surveyed = view;
  surveyed.cluster_of = view_->cluster_of;
  const std::vector<ShardCopy> copies = best_copies(surveyed, *next, surveys);
  if (const Result<void> heard = check_all_heard(copies); !heard) return done(fail(heard.error()));
  const bool any_lost = std::ranges::any_of(copies, &ShardCopy::lost);
  const bool whole = !view.store_lost && next->records == view.records;
  if (!confirmed && !any_lost && !(whole && force)) return done(fail(confirmed.error()));

  if (any_lost && options.accept_loss && !view.store_lost && view.version < newest_version) {
    return release_old_members(view, *std::move(next), copies, done);
  }
  const bool restoring = confirmed ? !whole : view.store_lost && options.accept_loss;
  const auto go_on = [this, recovery = Recovery{*next, restoring}, copies, any_lost, options,
                      done](const Result<void>& restored) {
    if (!restored || !any_lost) return done(restored.map([&] { return recovery; }));
    (options.accept_loss ? accept_loss
                         : list_loss)(clock_, client_, copies, [recovery, done](Result<Loss> loss) {
      done(loss.map([&](const Loss& found) { return Recovery{recovery.view, recovery.restored, found}; }));
    });
  };
  restoring ? admin_->restore(*next, go_on) : go_on({});
}

// A loss can be logged only once every member reads it (R21), and none can be removed while it holds a shard.
void ClusterRequests::release_old_members(const ClusterView& view, ClusterView next,
                                          const std::vector<ShardCopy>& copies, const Done<Recovery>& done) {
  const auto runs_old = [&view](const Member& member) {
    return member.version < newest_version && view.alive.contains(member.id);
  };
  if (std::ranges::any_of(view.members, runs_old)) return done(fail(needs_upgrade(view)));
  constexpr NodeId nobody = 1;
  for (const ShardCopy& copy : copies) {
    if (copy.lost())
      next.records[copy.shard] = {copy.record.version + 1, copy.record.epoch + 1, nobody, {nobody}};
  }
  admin_->restore(std::move(next), [done](const Result<void>& restored) {
    if (!restored) return done(fail(restored.error()));
    done(fail(
        ErrorCode::precondition_failed,
        "the nodes that are down can be removed now; `cluster remove` those of an older version, and run "
        "this again"));
  });
}

void ClusterRequests::survey_nodes(std::uint32_t shards,
                                   std::function<void(const std::vector<NodeSurvey>&)> done) {
  struct Tally {
    std::vector<NodeSurvey> surveys;
    std::size_t awaited = 0;
    std::function<void(const std::vector<NodeSurvey>&)> done;
  };
  const auto tally = std::make_shared<Tally>(Tally{.done = std::move(done)});
  for (Member& node : nodes_to_survey(*view_)) tally->surveys.push_back({std::move(node)});
  tally->awaited = tally->surveys.size() * shards;
  if (tally->awaited == 0) return tally->done({});

  for (NodeSurvey& survey : tally->surveys) {
    const bool present = view_->cluster_of.contains(survey.node.id);
    const Instant give_up_at = clock_.now() + (present ? survey_timeout : absent_timeout);
    for (ShardId shard = 0; shard < shards; ++shard) {
      client_.ask(survey.node, shard, request::Inspect{}, give_up_at,
                  [tally, &survey, shard](const Response& response) {
                    record_response(survey, shard, response);
                    if (--tally->awaited == 0) tally->done(tally->surveys);
                  });
    }
  }
}

}  // namespace bloomery
