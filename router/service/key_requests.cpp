#include "router/service/key_requests.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/cluster/client/expect_response.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/protocol/bound_id.hpp"

namespace bloomery {
namespace {

using filter::Answer;

// A request's own bookkeeping takes about as much memory as this many keys.
constexpr std::size_t overhead_keys = 64;

std::size_t weight(KeyRequests::Keys keys) { return keys.size() + overhead_keys; }

bool any_unsettled(const std::vector<Answer>& answers) {
  return std::memchr(answers.data(), static_cast<int>(Answer::unsettled), answers.size()) != nullptr;
}

bool can_take(const Descriptor& filter, KeyRequests::Verb verb) {
  return verb != KeyRequests::Verb::remove || filter.goal.kind().can(filter::Capability::remove);
}

}  // namespace

// filter_full says that every unsettled key was refused, so any other error outranks it.
void KeyRequests::Job::note(Error failure) {
  if (!error || error->code == ErrorCode::filter_full) error = std::move(failure);
}

Request KeyRequests::Job::request_for(KeyBatch batch) const {
  if (verb == Verb::check) return request::Check{std::move(batch)};
  if (verb == Verb::add) return request::Add{std::move(batch)};
  return request::Remove{std::move(batch)};
}

void KeyRequests::Job::scatter(const Share& share, std::vector<Answer> given) {
  if (positions.empty()) {
    answers = std::move(given);
    return;
  }
  const std::span all{answers};
  auto position = positions.cbegin() + share.first;
#pragma GCC unroll 4
  for (const Answer answer : given) all[*position++] = answer;
}

void KeyRequests::start(Verb verb, const FilterTarget& target, Keys keys, IdempotencyId id,
                        Instant give_up_at, std::variant<AddDone, CheckDone> done) {
  const bool room = jobs_.empty() || keys_in_flight_ + weight(keys) <= max_keys_;
  const auto job = jobs_.emplace(jobs_.end());
  job->verb = verb;
  job->precondition = target.precondition;
  job->keys = keys;
  job->id = id;
  job->give_up_at = give_up_at;
  job->done = std::move(done);
  keys_in_flight_ += weight(keys);
  if (!room) {
    job->note(
        make_error(ErrorCode::overloaded, "too many keys are waiting for their shards; try again soon"));
    return finish(job);
  }
  // A kept descriptor may be out of date. Partitions vouch for one that is used, but not for an empty
  // batch's, and nothing vouches for a refusal.
  const auto& [name, precondition] = target;
  SharedDescriptor descriptor =
      keys.empty() || precondition.needs_lookup() ? nullptr : directory_.cached(name);
  if (descriptor && can_take(*descriptor, verb) && !precondition.refusal(name, descriptor.get())) {
    return send(job, std::move(descriptor));
  }
  look_up(job, name);
}

void KeyRequests::look_up(Jobs::iterator job, const std::string& name) {
  directory_.look_up(name, job->give_up_at, [this, job](Result<SharedDescriptor> found) {
    // The filter may live on under another name, and a client that took this for no remove would repeat it.
    const bool left = found ? job->descriptor && job->descriptor->id != (*found)->id
                            : found.error().code == ErrorCode::filter_not_found;
    if (left && job->verb == Verb::remove && std::ranges::any_of(job->shares, &Share::settled)) {
      job->error =
          make_error(ErrorCode::unavailable,
                     "\"{}\" was dropped or replaced meanwhile; the outcome of the remove is unknown",
                     job->descriptor->name);
      return finish(job);
    }
    if (!found) {
      // What a dropped filter took is gone with it.
      if (found.error().code == ErrorCode::filter_not_found) job->answers.clear();
      job->error = std::move(found.error());
      return finish(job);
    }
    const Descriptor& current = **found;
    if (job->descriptor && job->descriptor->id == current.id &&
        job->descriptor->generation == current.generation) {
      job->note(make_error(ErrorCode::unavailable, "shard {} lacks its partitions of the filter \"{}\"",
                           std::ranges::find(job->shares, false, &Share::settled)->shard, current.name));
      return finish(job);
    }
    if (auto refusal = job->precondition.refusal(current.name, &current)) {
      job->answers.clear();
      job->error = std::move(refusal);
      return finish(job);
    }
    if (!can_take(current, job->verb)) {
      job->answers.clear();
      job->error = make_error(ErrorCode::incompatible,
                              "the type of \"{}\" is {}, and only {} can remove keys", current.name,
                              current.goal.kind().name(), filter::type_names(filter::Capability::remove));
      return finish(job);
    }
    // An attempt may have taken effect before the generation rose, and another call would have another
    // ticket.
    if (job->verb == Verb::remove && !job->id && job->descriptor && job->descriptor->id == current.id) {
      job->note(make_error(ErrorCode::unavailable,
                           "\"{}\" was part of a replace; the outcome of the remove is unknown",
                           current.name));
      return finish(job);
    }
    send(job, *std::move(found));
  });
}

void KeyRequests::send(Jobs::iterator job, SharedDescriptor descriptor) {
  SplitKeys split = splitter_.split(*descriptor, directory_.shards(), job->keys);

  // The same filter splits the same way, and a shard that has taken its keys must not be asked twice.
  if (!job->descriptor || job->descriptor->id != descriptor->id) {
    job->positions = std::move(split.positions);
    job->answers.assign(job->keys.size(), Answer::unsettled);
    job->error.reset();
    job->shares.clear();
    job->shares.reserve(split.batches.size());
    std::uint32_t first = 0;
    for (const ShardBatch& batch : split.batches) {
      job->shares.push_back({job, batch.shard, first, static_cast<std::uint32_t>(batch.keys.size())});
      first += job->shares.back().keys;
    }
  }
  job->descriptor = std::move(descriptor);

  for (std::size_t index = 0; index < job->shares.size(); ++index) {
    Share& share = job->shares[index];
    if (share.settled) continue;
    KeyBatch& keys = split.batches[index].keys;
    const IdempotencyId id = job->id ? IdempotencyId{bound_to(*job->id, keys.hashes)} : std::nullopt;
    ++job->awaited;
    client_.call(share.shard, job->request_for(std::move(keys)), id, job->give_up_at,
                 [this, &share](Response&& response) { on_response(share, std::move(response)); });
  }
  if (job->awaited == 0) finish(job);
}

void KeyRequests::on_response(Share& share, Response&& response) {
  const Jobs::iterator job = share.job;
  if (!std::holds_alternative<response::NoPartition>(response)) {
    share.settled = true;
    Result<response::Answers> given = expect_response<response::Answers>(std::move(response));
    if (!given) {
      job->note(std::move(given.error()));
    } else if (given->answers.size() != share.keys) {
      job->note(make_error(ErrorCode::unavailable, "shard {} gave {} answers for {} keys", share.shard,
                           given->answers.size(), share.keys));
    } else {
      if (any_unsettled(given->answers)) {
        job->note(given->error.value_or(
            make_error(ErrorCode::filter_full, "the filter \"{}\" is full", job->descriptor->name)));
      }
      job->scatter(share, std::move(given->answers));
    }
  }
  if (--job->awaited > 0) return;
  if (std::ranges::all_of(job->shares, &Share::settled)) return finish(job);
  directory_.forget(job->descriptor->name);
  look_up(job, job->descriptor->name);
}

void KeyRequests::finish(Jobs::iterator job) {
  Job ended = std::move(*job);
  jobs_.erase(job);
  keys_in_flight_ -= weight(ended.keys);
  if (const auto* added = std::get_if<AddDone>(&ended.done)) {
    (*added)({std::move(ended.answers), std::move(ended.error)});
  } else if (ended.error) {
    std::get<CheckDone>(ended.done)(fail(*std::move(ended.error)));
  } else {
    std::get<CheckDone>(ended.done)(std::move(ended.answers));
  }
}

}  // namespace bloomery
