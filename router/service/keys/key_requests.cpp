#include "router/service/keys/key_requests.hpp"

#include <utility>

#include "common/base/count_bytes.hpp"
#include "common/protocol/key_batch.hpp"
#include "router/service/keys/recalls.hpp"
#include "router/service/rebuilds/mirror.hpp"
#include "router/service/tokens/quota.hpp"
#include "router/service/usage/template_meters.hpp"

namespace bloomery {
namespace {

// A request's own bookkeeping takes about as much memory as this many keys.
constexpr std::size_t overhead_keys = 64;

// These have a reserve, which a flood of large batches cannot take.
constexpr std::size_t small_request_keys = 1000;

// Only a lookup tells when the parents of recent splits need be asked no more.
constexpr Duration recent_splits_kept = 30s;

std::size_t weight(const RequestKeys& keys) { return keys.most() + overhead_keys; }

void call_back(auto& answers, std::optional<Error> error) {
  std::visit([&error](auto& gathered) { gathered.finish(std::move(error)); }, answers);
}

}  // namespace

void KeyRequests::start(const KeyOperationInfo& operation, const FilterTarget& target,
                        const RequestKeys& keys, Lease lease, const RequestContext& context,
                        AnyAnswers&& answers) {
  INVARIANT(context.access.can(operation.needs()));
  const std::size_t most_keys = keys.most() > small_request_keys ? max_keys_ : max_keys_ + max_keys_ / 8;
  if (!jobs_.empty() && keys_in_flight_ + weight(keys) > most_keys) {
    return call_back(
        answers, Error{ErrorCode::overloaded, "too many keys are waiting for their shards; try again soon"});
  }
  const auto job = open(operation, target.precondition, keys, context, std::move(answers));
  job->lease = lease;
  find_filter(job, target.name);
}

void KeyRequests::add_following(const KeyOperationInfo& add, const std::string& name,
                                const FilterTarget& next, const RequestKeys& keys,
                                std::span<const filter::Answer> answered, const RequestContext& context,
                                KeysDone done) {
  const auto job = open(add, next.precondition, keys, context, GatheredAnswers<KeyResult>{std::move(done)});
  job->answered = answered;
  if (name != next.name) job->next_name = next.name;
  find_filter(job, name);
}

void KeyRequests::continue_add(const SharedDescriptor& filter, const Precondition& precondition,
                               KeyViews keys, const RequestContext& context, KeyResult answers,
                               KeysDone done) {
  const auto job = open(key_operation<request::Add>, precondition, keys, context,
                        GatheredAnswers<KeyResult>{std::move(done)});
  job->descriptor = filter;
  job->reset_answers(keys.size());
  job->awaited = 1;
  const ShardShare share{.shard = filter->map.shard_of(0), .keys = static_cast<std::uint32_t>(keys.size())};
  on_response(job->parts.emplace_back(*this, job, share), std::move(answers));
}

KeyRequests::Jobs::iterator KeyRequests::open(const KeyOperationInfo& operation,
                                              const Precondition& precondition, const RequestKeys& keys,
                                              const RequestContext& context, AnyAnswers&& answers) {
  keys_in_flight_ += weight(keys);
  const auto job = jobs_.emplace(jobs_.end());
  job->operation = &operation;
  job->precondition = precondition;
  job->keys = keys;
  job->context = context;
  job->answers = std::move(answers);
  return job;
}

void KeyRequests::find_filter(Jobs::iterator job, const std::string& name) {
  const Precondition& precondition = job->precondition;
  // A kept descriptor may be out of date. Partitions confirm one that is used, but not an empty batch's, and
  // nothing confirms a refusal.
  SharedDescriptor descriptor =
      job->keys.empty() || precondition.needs_lookup() ? nullptr : descriptors_.cached(name);
  if (descriptor && job->context.retry_id &&
      shards_.clock().now() - descriptor->found_at > recent_splits_kept && descriptor->has_recent_splits)
    descriptor = nullptr;
  if (descriptor && descriptor->goal.kind().can(job->operation->capability) && job->may_keep(*descriptor) &&
      !job->trusts_short_hashes(descriptor->goal.kind()) && !precondition.refusal(name, descriptor.get()) &&
      !job->keys.bind_to(*descriptor)) {
    return send(job, std::move(descriptor));
  }
  look_up(job, name);
}

void KeyRequests::look_up(Jobs::iterator job, const std::string& name) {
  descriptors_.look_up(name, job->context, [this, job](const Result<SharedDescriptor>& found) {
    if (failed_with(found, ErrorCode::filter_not_found) && !job->next_name.empty())
      return look_up(job, std::exchange(job->next_name, {}));
    if (!job->may_use(found)) return finish(job);
    const bool first_add = (*found)->only_loaded && job->is_live_add() && !job->keys.empty();
    if (first_add) return note_adds(job, **found);
    job->mirrors_hashes(**found) ? send_if_successor_fits(job, *found) : send(job, *found);
  });
}

// So that a refusal changes nothing. The Mirror has the last word, also where the lookup fails.
void KeyRequests::send_if_successor_fits(Jobs::iterator job, const SharedDescriptor& filter) {
  const auto on_found = [this, job, filter](const Result<SharedDescriptor>& successor) {
    if (!successor || !job->keys.bind_to(**successor)) return send(job, filter);
    job->reset_answers(0);
    job->error = hashes_miss_successor(filter->name);
    finish(job);
  };
  descriptors_.look_up(successor_name(filter->rebuild_id()), job->context, on_found);
}

void KeyRequests::note_adds(Jobs::iterator job, const Descriptor& filter) {
  shards_.to_home(filter.name, request::NoteAdds{filter.name, filter.id}, job->context,
                  [this, job, name = filter.name](const Result<response::Success>& noted) {
                    if (noted) return look_up(job, name);
                    job->note(noted.error());
                    finish(job);
                  });
}

bool KeyRequests::Job::may_use(const Result<SharedDescriptor>& found) {
  // The filter may live on under another name, and a client that took this for no effect would repeat it.
  const bool missing = failed_with(found, ErrorCode::filter_not_found);
  const bool same_id = found && descriptor && descriptor->id == (*found)->id;
  if (!operation->traits.safe_to_repeat() && (missing || (found && !same_id)) && any_taken) {
    error = make_error(ErrorCode::unavailable,
                       "\"{}\" was dropped or replaced meanwhile; the outcome of the {} is unknown",
                       descriptor->name, operation->name);
    return false;
  }
  if (!found) {
    // What a dropped filter took is gone with it.
    if (missing) reset_answers(0);
    error = found.error();
    return false;
  }
  const Descriptor& current = **found;
  const bool same_generation = same_id && descriptor->generation == current.generation;
  if (same_generation && descriptor->map_version() == current.map_version()) {
    note(make_error(ErrorCode::unavailable, "shard {} lacks its partitions of the filter \"{}\"",
                    std::ranges::find(parts, false, &Part::settled)->shard, current.name));
    return false;
  }
  std::optional<Error> refusal = precondition.refusal(current.name, &current);
  if (!refusal) refusal = keys.bind_to(current);
  if (refusal) {
    reset_answers(0);
    error = std::move(refusal);
    return false;
  }
  if (current.filling && !operation->adds) {
    reset_answers(0);
    error = still_filling(current);
    return false;
  }
  if (!current.goal.kind().can(operation->capability)) {
    reset_answers(0);
    error =
        make_error(ErrorCode::incompatible, "the type of \"{}\" is {}, and only {} can {} keys", current.name,
                   current.goal.kind().name(), filter::type_names(operation->capability), operation->name);
    return false;
  }
  if (trusts_short_hashes(current.goal.kind())) {
    reset_answers(0);
    error = make_error(ErrorCode::incompatible,
                       "\"{}\" has the layout {}, where a key that is skipped as present could be lost; add "
                       "it without a condition, or use the layout hashes",
                       current.name, name_of(current.goal.kind().layout()));
    return false;
  }
  // An attempt may have taken effect before the generation rose, and another call would have another ticket.
  if (!operation->traits.safe_to_repeat() && same_id && !same_generation && !context.retry_id) {
    note(make_error(ErrorCode::unavailable, "\"{}\" was part of a replace; the outcome of the {} is unknown",
                    current.name, operation->name));
    return false;
  }
  return true;
}

std::vector<std::uint32_t> KeyRequests::Job::unsettled_positions() const {
  std::vector<std::uint32_t> open;
  for (const Part& part : parts) {
    for (std::uint32_t at = part.first; !part.settled && at < part.first + part.keys; ++at)
      open.push_back(position_of(positions, at));
  }
  std::ranges::sort(open);
  return open;
}

void KeyRequests::Job::inherit(std::span<const std::uint32_t> at, std::span<const filter::Answer> given) {
  for (std::uint32_t key = 0; key < given.size(); ++key) {
    if (given[key] == filter::Answer::unsettled) continue;
    earlier.resize(keys.size(), filter::Answer::unsettled);
    earlier[position_of(at, key)] = given[key];
  }
}

void KeyRequests::send(Jobs::iterator job, SharedDescriptor descriptor) {
  // A shard that has taken its keys must not be asked twice.
  std::vector<std::uint32_t> open;
  if (job->descriptor && job->descriptor->id == descriptor->id) {
    open = job->unsettled_positions();
  } else {
    job->reset_answers(job->keys.size());
    job->error.reset();
    job->earlier.clear();
    job->any_taken = job->missed_rebuild = false;
  }
  job->descriptor = std::move(descriptor);
  const KnownFilter& filter = *job->descriptor;
  RequestKeys::Storage open_keys;
  SplitKeys split =
      splitter_.split(filter, filter.map, open.empty() ? job->keys : job->keys.select(open, open_keys));
  const bool recalls = job->context.retry_id && job->operation->traits.is_write() && filter.has_recent_splits;

  job->positions = recalls ? split.positions : std::move(split.positions);
  if (job->positions.empty()) {
    job->positions = open;
  } else if (!open.empty()) {
    for (std::uint32_t& position : job->positions) position = open[position];
  }
  job->parts.clear();
  job->parts.reserve(split.shares.size());
  for (const ShardShare& share : split.shares) job->parts.emplace_back(*this, job, share);
  if (job->parts.empty()) return finish(job);
  if (!recalls) return call_shards(job, split);

  const auto waiting = std::make_shared<SplitKeys>(std::move(split));
  const auto on_recalled = [this, job, waiting,
                            open = std::move(open)](const Result<std::vector<filter::Answer>>& earlier) {
    if (!earlier) {
      job->note(earlier.error());
      return finish(job);
    }
    job->inherit(open, *earlier);
    call_shards(job, *waiting);
  };
  recall_answers(shards_, filter, *waiting, job->context, on_recalled, [this, job] { look_again(job); });
}

void KeyRequests::call_shards(Jobs::iterator job, const SplitKeys& split) {
  const RetryId& whole = job->context.retry_id;
  const bool unbound = whole && job->descriptor->goal.kind().can(filter::Capability::split);
  const bool withholds =
      count_bytes(job->answered, [](filter::Answer one) { return one != filter::Answer::yes; }) > 0;
  // Where the condition makes no difference it is left out, as version 1 lacks it (R21).
  const bool is_plain =
      job->operation == &add_absent_keys && !counts_whole_hashes(job->descriptor->goal.kind());
  const KeyOperationInfo& operation = is_plain ? key_operation<request::Add> : *job->operation;
  // Its partitions fill alike, and so grow together. They must not take more than the whole quota then.
  std::optional<std::uint64_t> quota_left;
  if (Quota* quota = job->context.access.quota(); quota != nullptr && operation.adds)
    quota_left = std::min(quota->left(), quota->max_bytes() / job->descriptor->map.shards().size());
  job->awaited = job->parts.size();
  if (!whole && job->lease.id == 0 && job->earlier.empty() && !job->follows() && !job->descriptor->filling)
    job->seat = combiner_.join(operation, *job->descriptor, split.keys(), job->context.deadline, quota_left);
  for (std::size_t index = 0; index < job->parts.size(); ++index) {
    Part& part = job->parts[index];
    if (job->seat) {
      Combiner::add(job->seat, split, split.shares[index], part);
      continue;
    }
    KeyBatch keys = split.batch_of(split.shares[index], {job->descriptor->id, job->descriptor->generation});
    keys.id_is_unbound = unbound;
    keys.lease = job->lease;
    keys.quota_left = quota_left;
    for (std::uint32_t at = part.first; !job->earlier.empty() && at < part.first + part.keys; ++at)
      keys.earlier.push_back(job->earlier[position_of(job->positions, at)]);
    keys.may_be_new.resize(withholds ? part.keys : 0);
    for (std::uint32_t at = part.first; filter::Answer & answer : keys.may_be_new)
      answer = job->answered[position_of(job->positions, at++)];
    if (job->descriptor->filling && job->is_live_add()) keys.may_be_new.assign(part.keys, filter::Answer::no);
    const RetryId id = whole && !unbound ? RetryId{bound_to(*whole, keys.hashes)} : whole;
    client_.call(part.shard, operation.make_request(std::move(keys)), id, job->context.deadline,
                 [this, &part](Response&& response) { on_response(part, std::move(response)); });
  }
}

std::span<const std::uint32_t> KeyRequests::Part::positions() const {
  const std::span<const std::uint32_t> all{job->positions};
  return all.empty() ? all : all.subspan(first, keys);
}

void KeyRequests::on_settled(Part& part, std::span<const filter::Answer> answers) {
  part.settled = part.job->any_taken = true;
  std::get<GatheredAnswers<KeyResult>>(part.job->answers).scatter(answers, part.positions());
  on_part_ended(part.job);
}

void KeyRequests::on_response(Part& part, Response&& response) {
  const Jobs::iterator job = part.job;
  const std::span<const std::uint32_t> positions = part.positions();
  // Sent again, the keys would not be new to the successor, and their client would be told so.
  if (const auto* gone = std::get_if<response::NoPartition>(&response);
      gone != nullptr && gone->after_resend && job->follows() && !job->context.retry_id) {
    response =
        Error{ErrorCode::unavailable, "the filter was swapped meanwhile; the outcome of the add is unknown"};
  }
  const auto* written = std::get_if<response::Answers>(&response);
  if (Quota* quota = job->context.access.quota(); quota != nullptr && written != nullptr)
    quota->on_added(written->grown, written->error);
  if (written != nullptr && written->oversized) shards_.rebalance(job->descriptor->name);
  if (written != nullptr && written->rebuild != 0 && written->rebuild != job->descriptor->rebuild_mark())
    job->missed_rebuild = true;

  if (written != nullptr && written->moved && written->answers.size() == part.keys) {
    job->any_taken = true;
    job->inherit(positions, written->answers);
  } else if (!std::holds_alternative<response::NoPartition>(response)) {
    part.settled = job->any_taken = true;
    const auto take = [&](auto& gathered) {
      return gathered.take(std::move(response), positions, part.shard, job->descriptor->name);
    };
    if (std::optional<Error> failure = std::visit(take, job->answers)) job->note(*std::move(failure));
  }
  on_part_ended(job);
}

void KeyRequests::on_part_ended(Jobs::iterator job) {
  if (--job->awaited > 0) return;
  job->seat.reset();
  std::ranges::all_of(job->parts, &Part::settled) ? finish(job) : look_again(job);
}

void KeyRequests::look_again(Jobs::iterator job) {
  descriptors_.forget(job->descriptor->name);
  look_up(job, job->descriptor->name);
}

// filter_full says that every unsettled key was refused, so any other error outranks it.
void KeyRequests::Job::note(Error failure) {
  if (!error || error->code == ErrorCode::filter_full) error = std::move(failure);
}

void KeyRequests::Job::reset_answers(std::size_t count) {
  std::visit([count](auto& gathered) { gathered.reset(count); }, answers);
}

void KeyRequests::finish(Jobs::iterator job) {
  Job ended = std::move(*job);
  jobs_.erase(job);
  keys_in_flight_ -= weight(ended.keys);
  // A read fails whole.
  if (ended.error && !ended.operation->traits.is_write()) ended.reset_answers(0);
  const KnownFilter* filter = ended.descriptor.get();
  if (filter != nullptr && !ended.follows()) count_for_template(ended);
  if (filter != nullptr && (ended.follows() || ended.missed_rebuild || filter->mirrors_adds()) &&
      ended.is_live_add())
    return finish_live_add(ended);
  call_back(ended.answers, std::move(ended.error));
}

void KeyRequests::count_for_template(const Job& ended) {
  TemplateCounters* const counters = meters_.counters_of(*ended.descriptor);
  const auto* gathered = std::get_if<GatheredAnswers<KeyResult>>(&ended.answers);
  if (counters == nullptr || gathered == nullptr) return;
  if (ended.operation == &key_operation<request::Check>) counters->count_checks(gathered->answers());
  if (ended.operation->adds) counters->count_adds(gathered->answers());
}

void KeyRequests::finish_live_add(Job& ended) {
  const KnownFilter& filter = *ended.descriptor;
  auto [answers, done] = std::get<GatheredAnswers<KeyResult>>(ended.answers).hand_over();
  const bool acknowledges =
      std::ranges::any_of(answers, [](auto one) { return one != filter::Answer::unsettled; });
  KeyResult result{std::move(answers), std::move(ended.error), ended.follows() && !is_hidden(filter.name)};
  if (!acknowledges) return done(std::move(result));
  Mirror::run({*this, shards_, descriptors_, *ended.operation, ended.descriptor, ended.keys, ended.context,
               std::move(result), std::move(done)},
              ended.missed_rebuild);
}

}  // namespace bloomery
