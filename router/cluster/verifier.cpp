#include "router/cluster/verifier.hpp"

#include <algorithm>
#include <utility>

#include "common/cluster/client/expect_response.hpp"

namespace bloomery {
namespace {

// A digest reads all of a shard's memory on the loop that serves it, and holds up its writes.
constexpr std::size_t shards_at_once = 4;

// Short, so that a replica which has left the in-sync set is not waited for.
constexpr Duration inspect_timeout = 1s;

}  // namespace

bool Comparison::equal() const {
  return !error &&
         std::ranges::adjacent_find(replicas, std::not_equal_to{}, &ReplicaDigest::digest) == replicas.end();
}

void Verifier::verify(ShardId first, std::uint32_t count, Done<std::vector<Comparison>> done) {
  const auto run = runs_.insert(runs_.end(), {.done = std::move(done)});
  for (ShardId shard = first; shard < first + count; ++shard) run->comparisons.push_back({shard});
  advance(run);
}

void Verifier::compare_after(ShardId shard, LogIndex after, std::function<void(Comparison)> done) {
  compare_one(Digests::recent, {shard, after + 1}, std::move(done));
}

void Verifier::compare_latest(ShardId shard, std::function<void(Comparison)> done) {
  compare_one(Digests::latest, {shard, 1}, std::move(done));
}

void Verifier::compare_one(Digests digests, Comparison comparison, std::function<void(Comparison)> done) {
  const auto give_first = [done = std::move(done)](const Result<std::vector<Comparison>>& all) {
    done(all.value().front());
  };
  advance(runs_.insert(runs_.end(),
                       {.digests = digests, .comparisons = {std::move(comparison)}, .done = give_first}));
}

void Verifier::advance(std::list<Run>::iterator run) {
  while (run->begun < run->comparisons.size() && run->begun - run->ended < shards_at_once) {
    Comparison& comparison = run->comparisons[run->begun++];
    if (shutting_down_) {
      comparison.error = make_error(ErrorCode::unavailable, "the router is shutting down");
      ++run->ended;
      continue;
    }
    const auto probe = probes_.insert(probes_.end(), {run, &comparison, clock_.now() + shard_timeout_});
    if (run->digests != Digests::fresh) {
      probe->in_sync = client_.record(comparison.shard).in_sync;
      return inspect(probe);  // which may end the run, of this one shard
    }
    take_digest(probe);
  }
  if (run->ended < run->comparisons.size()) return;
  Run ended = std::move(*run);
  runs_.erase(run);
  ended.done(std::move(ended.comparisons));
}

void Verifier::take_digest(ProbeRef probe) {
  const ShardId shard = probe->comparison->shard;
  probe->took_digest = true;
  client_.call(shard, request::Digest{}, std::nullopt, probe->give_up_at,
               [this, probe, shard](Response response) {
                 const auto digested = expect_response<response::Digested>(std::move(response));
                 if (!digested) return end(probe, digested.error());
                 probe->comparison->index = digested->index;
                 probe->in_sync = client_.record(shard).in_sync;
                 inspect(probe);
               });
}

void Verifier::inspect(ProbeRef probe) {
  probe->reports.clear();
  for (const NodeId node : probe->in_sync) {
    const std::size_t slot = probe->reports.size();
    probe->reports.emplace_back(fail(ErrorCode::unavailable, "node {:016x} is in sync but no member", node));
    const Member* member = view_->member(node);
    if (member == nullptr) continue;
    ++probe->awaited;
    client_.ask(*member, probe->comparison->shard, request::Inspect{}, clock_.now() + inspect_timeout,
                [this, probe, slot](Response response) {
                  probe->reports[slot] = expect_response<response::Report>(std::move(response));
                  if (--probe->awaited == 0) compare(probe);
                });
  }
  if (probe->awaited == 0) compare(probe);
}

// A later digest than ours will do, once every replica shows the same one.
std::optional<Error> Verifier::why_incomparable(const Probe& probe) const {
  LogIndex latest = probe.comparison->index;
  for (const auto& report : probe.reports) {
    if (!report) return report.error();
    latest = std::max(latest, report->digest.index);
  }
  for (std::size_t slot = 0; slot < probe.reports.size(); ++slot) {
    const response::Report& report = *probe.reports[slot];
    const std::string node = view_->name_of(probe.in_sync[slot]);
    if (!report.damage.empty()) {
      return make_error(ErrorCode::unavailable, "the replica on node {} is damaged: {}", node, report.damage);
    }
    if (report.digest.index != latest) {
      return make_error(ErrorCode::unavailable, "node {} gave no digest of log entry {}", node, latest);
    }
  }
  return std::nullopt;
}

void Verifier::compare(ProbeRef probe) {
  Comparison& comparison = *probe->comparison;
  std::optional<Error> incomparable = why_incomparable(*probe);
  if (!incomparable) {
    for (std::size_t slot = 0; slot < probe->reports.size(); ++slot) {
      comparison.index = probe->reports[slot]->digest.index;
      comparison.replicas.push_back(
          {view_->name_of(probe->in_sync[slot]), probe->reports[slot]->digest.digest});
    }
  }
  const bool asks_once = probe->run->digests == Digests::latest;
  if (incomparable && asks_once) {
    comparison.index = 0;
    for (const auto& report : probe->reports)
      comparison.index = std::max(comparison.index, report ? report->digest.index : 0);
  }
  if (!incomparable || asks_once || shutting_down_ || clock_.now() >= probe->give_up_at)
    return end(probe, std::move(incomparable));
  probe->retry_due = true;
}

void Verifier::on_tick() {
  for (auto next = probes_.begin(); next != probes_.end();) {
    const auto probe = next++;
    if (!std::exchange(probe->retry_due, false)) continue;
    // A replica that restarted or took a snapshot can be past the entry without having its digest.
    const auto skipped = [index = probe->comparison->index](const Result<response::Report>& report) {
      return report && report->applied >= index && report->digest.index < index;
    };
    if (!probe->took_digest || client_.record(probe->comparison->shard).in_sync != probe->in_sync ||
        std::ranges::any_of(probe->reports, skipped)) {
      take_digest(probe);
    } else {
      inspect(probe);
    }
  }
}

void Verifier::end(ProbeRef probe, std::optional<Error> error) {
  const auto run = probe->run;
  probe->comparison->error = std::move(error);
  probes_.erase(probe);
  ++run->ended;
  advance(run);
}

}  // namespace bloomery
