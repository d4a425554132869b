#include "router/service/keys/many_filters.hpp"

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <deque>
#include <memory>
#include <numeric>
#include <utility>

#include "common/base/overloaded.hpp"
#include "router/service/auto_create.hpp"

namespace bloomery {
namespace {

using filter::Answer;

// A larger share gains nothing from company.
constexpr std::size_t most_share_keys = 1024;
constexpr std::size_t most_call_keys = 4096;

// The filters of a request may not fit in memory together, so only some are asked for at once. Each shard has
// its own part of these, so that one that is down holds up no other.
constexpr std::size_t most_shares = 2048;
constexpr std::size_t most_alone = 256;
constexpr std::size_t most_call_shares = 256;
constexpr std::size_t few_call_shares = 8;  // once most of a request's have gone apart, as cold ones do

class ManyFilters : public std::enable_shared_from_this<ManyFilters> {
 public:
  ManyFilters(Router& router, const KeyOperationInfo& operation, std::span<const FilterKeys> requests,
              const RequestContext& context, std::function<void(ManyResults)> done)
      : router_(router),
        operation_(operation),
        requests_(requests),
        context_(context),
        done_(std::move(done)),
        items_(requests.size()) {
    std::uint32_t keys = 0;
    for (std::size_t at = 0; at < requests.size(); ++at)
      items_[at].first_key = std::exchange(keys, keys + static_cast<std::uint32_t>(requests[at].keys.size()));
    results_.answers.assign(keys, Answer::unsettled);
  }

  void start() {
    if (Quota* quota = context_.access.quota(); quota != nullptr && adds()) quota_left_ = quota->left();
    if (adds()) link_same_names();
    std::vector<std::uint32_t> ends(router_.view().shards + 1);
    boost::unordered_flat_set<FilterId> written;
    written.reserve(adds() ? items_.size() : 0);
    for (std::uint32_t at = 0; at < items_.size(); ++at) {
      Item& item = items_[at];
      if (item.follows_another) continue;
      const SharedDescriptor& kept = router_.descriptors().cached(requests_[at].name);
      // After a replace, two kept descriptors may be of one filter.
      if (kept && item.next_of_name == 0 && can_share(requests_[at], *kept) &&
          (!adds() || written.insert(kept->id).second)) {
        item.shard = kept->map.shard_of(0);
        item.filter = kept.get();
        item.counters = router_.template_meters().counters_of(*kept);
        if (adds()) item.held = kept;
        ++ends[item.shard + 1];
      } else {
        queue_alone(at);
      }
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    by_shard_.resize(ends.back());
    for (std::uint32_t at = 0; at < items_.size(); ++at) {
      if (items_[at].filter != nullptr) by_shard_[ends[items_[at].shard]++] = at;
    }
    for (std::uint32_t first = 0; const std::uint32_t end : ends) {
      if (end > first) call_shard(std::span{by_shard_}.subspan(first, end - first));
      first = end;
    }
    on_step_done();
  }

  void fail_all(const Error& error) {
    for (std::uint32_t at = 0; at < items_.size(); ++at) results_.failures[at] = {error};
    on_step_done();
  }

 private:
  struct Item {
    const Descriptor* filter = nullptr;    // if it shares a call, until that is made
    SharedDescriptor held;                 // the same, for as long as an add may need it
    TemplateCounters* counters = nullptr;  // while it shares a call
    ShardId shard = 0;
    std::uint32_t first_key = 0;
    std::uint32_t next_of_name = 0;  // 0 if there is none
    bool follows_another = false;
  };

  // The requests of one home shard that go alone.
  struct Queue {
    std::deque<std::uint32_t> waiting;
    std::size_t running = 0;
    bool is_listed = false;  // among the `startable_`
  };

  // Requests of one name that are taken as one batch.
  struct Merged {
    std::vector<std::uint32_t> requests;
    std::vector<std::string_view> keys;
  };

  [[nodiscard]] bool adds() const { return operation_.traits.is_write(); }
  [[nodiscard]] std::span<Answer> answers_of(std::uint32_t at) {
    return std::span{results_.answers}.subspan(items_[at].first_key, requests_[at].keys.size());
  }
  [[nodiscard]] RequestContext context_of(std::uint32_t at) const {
    RequestContext own = context_;
    if (own.retry_id) own.retry_id = id_of_part(*own.retry_id, at);
    return own;
  }
  [[nodiscard]] static Precondition precondition_of(const FilterKeys& request) {
    return request.create != nullptr ? Precondition{.needs = needs_of(*request.create)} : Precondition{};
  }

  void link_same_names() {
    boost::unordered_flat_map<std::string_view, std::uint32_t, std::hash<std::string_view>> latest;
    latest.reserve(items_.size());
    for (std::uint32_t at = 0; at < items_.size(); ++at) {
      const auto [found, is_first] = latest.try_emplace(requests_[at].name, at);
      if (is_first) continue;
      items_[std::exchange(found->second, at)].next_of_name = at;
      items_[at].follows_another = true;
    }
  }

  [[nodiscard]] bool can_share(const FilterKeys& request, const Descriptor& kept) const {
    if (request.keys.empty() || request.keys.size() > most_share_keys || kept.goal.partitions != 1 ||
        !kept.splits.empty() || kept.filling || kept.goal.kind().hashing().width != 1 ||
        router_.view().version == oldest_version)
      return false;
    if (adds() && (kept.only_loaded || kept.rebuild_mark() != 0)) return false;
    if (request.create == nullptr) return true;
    const Precondition precondition = precondition_of(request);
    return !request.create->like && !precondition.needs_lookup() && !precondition.refusal(kept.name, &kept);
  }

  [[nodiscard]] std::size_t for_each_shard(std::size_t most) const {
    return std::max<std::size_t>(1, most / std::max(1U, router_.view().shards));
  }

  // Sends as many of one shard's requests as fit in a call. The rest of an add waits for its reply, but that
  // of a check need not, as it brings nothing into memory.
  void call_shard(std::span<const std::uint32_t> all) {
    const ShardId shard = items_[all.front()].shard;
    const std::size_t usual = std::clamp(for_each_shard(most_shares), few_call_shares, most_call_shares);
    const std::size_t most = std::min(all.size(), 2 * went_apart_ > shared_ ? few_call_shares : usual);
    std::size_t count = 0;
    std::size_t key_count = 0;
    while (count < most && key_count < most_call_keys) key_count += requests_[all[count++]].keys.size();
    const auto sent = all.first(count);
    const auto rest = all.subspan(count);

    FilterShares keys{.hashes = std::vector<filter::KeyHash>(key_count), .quota_left = quota_left_};
    keys.shares.reserve(count);
    for (std::span hashes{keys.hashes}; const std::uint32_t at : sent) {
      const Descriptor& filter = *items_[at].filter;
      const KeyViews own = requests_[at].keys;
      filter.goal.kind().hashing().hash_keys(own, filter.seed, 1, partition_of_key_, hashes);
      hashes = hashes.subspan(own.size());
      keys.shares.push_back(
          {filter.id, filter.generation, static_cast<std::uint32_t>(own.size()), adds() ? at : 0});
    }
    ++awaited_;
    const auto done = [self = shared_from_this(), sent, rest, key_count](auto reply) {
      if (reply && reply->answers.size() != key_count)
        reply = fail(ErrorCode::unavailable, "a shard gave {} answers for {} keys", reply->answers.size(),
                     key_count);
      reply ? self->on_reply(sent, *std::move(reply)) : self->on_failure(sent, reply.error());
      if (self->adds() && !rest.empty()) self->call_shard(rest);
      self->on_step_done();
    };
    if (adds()) {
      router_.shards().to_shard(shard, request::AddMany{std::move(keys)}, context_, done);
    } else {
      router_.shards().to_shard(shard, request::CheckMany{std::move(keys)}, context_, done);
      if (!rest.empty()) call_shard(rest);
    }
  }

  void copy_answers(std::span<const std::uint32_t> sent, std::span<const Answer> given) {
    for (const std::uint32_t at : sent) {
      const std::span<Answer> own = answers_of(at);
      std::ranges::copy(given.first(own.size()), own.begin());
      given = given.subspan(own.size());
    }
  }

  void on_reply(std::span<const std::uint32_t> sent, const response::Answers& checked) {
    copy_answers(sent, checked.answers);
    for (const std::uint32_t at : sent) {
      if (items_[at].counters != nullptr) items_[at].counters->count_checks(answers_of(at));
      if (answers_of(at).front() == Answer::unsettled) queue_alone(at);
    }
  }

  void on_reply(std::span<const std::uint32_t> sent, response::ManyAnswers added) {
    copy_answers(sent, added.answers);
    shared_ += sent.size();
    went_apart_ += added.apart.size();
    for (const auto& apart : added.apart) {
      if (apart.share < sent.size()) items_[sent[apart.share]].counters = nullptr;
    }
    for (const std::uint32_t at : sent) {
      if (items_[at].counters != nullptr) items_[at].counters->count_adds(answers_of(at));
    }
    for (auto& [share, outcome] : added.apart) {
      if (share >= sent.size()) continue;
      const std::uint32_t at = sent[share];
      std::ranges::fill(answers_of(at), Answer::unsettled);
      std::visit(Overloaded{[&](const Error& error) { on_failure({&at, 1}, error); },
                            [&](response::Answers& answers) { carry_on_alone(at, std::move(answers)); },
                            [&](const response::NoPartition& /*gone*/) {
                              router_.descriptors().forget(requests_[at].name);
                              queue_alone(at);
                            }},
                 outcome);
    }
  }

  void on_failure(std::span<const std::uint32_t> sent, const Error& error) {
    for (const std::uint32_t at : sent) results_.failures[at] = {error, adds()};
  }

  // Its filter may be full, have split, or have a successor.
  void carry_on_alone(std::uint32_t at, response::Answers answers) {
    ++awaited_;
    const KeysDone done = [self = shared_from_this(), at](const KeyResult& result) {
      self->take({&at, 1}, result);
      self->on_step_done();
    };
    const FilterKeys& request = requests_[at];
    const auto create_if_gone = [this, at, done](const KeyResult& result) {
      const FilterKeys& gone = requests_[at];
      const bool missing = result.error && result.error->code == ErrorCode::filter_not_found;
      missing ? run_alone(at, gone.keys, done) : done(result);
    };
    router_.keys().continue_add(items_[at].held, precondition_of(request), request.keys, context_of(at),
                                std::move(answers), create_if_gone);
  }

  void queue_alone(std::uint32_t at) {
    Queue& queue = queues_[home_shard(requests_[at].name, router_.view().shards)];
    queue.waiting.push_back(at);
    list_as_startable(queue);
  }
  void list_as_startable(Queue& queue) {
    if (!std::exchange(queue.is_listed, true)) startable_.push_back(&queue);
  }

  void start_next_of(Queue& queue) {
    const std::uint32_t first = queue.waiting.front();
    queue.waiting.pop_front();
    const auto merged = std::make_shared<Merged>();
    std::uint32_t next = first;
    do {
      merged->requests.push_back(next);
      std::ranges::copy(requests_[next].keys, std::back_inserter(merged->keys));
      next = items_[next].next_of_name;
    } while (next != 0 && requests_[next].create == requests_[first].create);

    ++queue.running;
    ++awaited_;
    run_alone(first, merged->keys,
              [self = shared_from_this(), &queue, merged, next](const KeyResult& result) {
                self->take(merged->requests, result);
                --queue.running;
                if (next != 0) queue.waiting.push_back(next);
                self->list_as_startable(queue);
                self->on_step_done();
              });
  }

  void run_alone(std::uint32_t at, KeyViews keys, const KeysDone& done) {
    const FilterKeys& request = requests_[at];
    if (router_.shards().clock().now() >= context_.deadline)
      return done(
          {.error = Error{ErrorCode::unavailable, "the request's time ran out before this filter's turn"}});
    const FilterTarget target{std::string{request.name}};
    if (!adds()) return router_.keys().run(operation_, target, keys, context_of(at), done);
    const auto settings = request.create != nullptr ? std::optional{*request.create} : std::nullopt;
    AutoCreate<KeyResult>{router_, operation_, target, settings, keys, context_of(at), done}.run();
  }

  // Of requests that went as one batch, those whose keys are all settled have succeeded.
  void take(std::span<const std::uint32_t> requests, const KeyResult& result) {
    if (!result.answers.empty()) copy_answers(requests, result.answers);
    if (!result.error) return;
    const bool in_part = filter::has_unsettled(result.answers);
    for (const std::uint32_t at : requests) {
      if (!in_part || filter::has_unsettled(answers_of(at)))
        results_.failures[at] = {*result.error, !result.answers.empty()};
    }
  }

  // A request may be refused at once, and must not start the next from within its own start.
  void on_step_done() {
    if (!std::exchange(is_starting_, true)) {
      const std::size_t most_running = for_each_shard(most_alone);
      while (!startable_.empty()) {
        Queue& queue = *startable_.back();
        startable_.pop_back();
        queue.is_listed = false;
        while (!queue.waiting.empty() && queue.running < most_running) start_next_of(queue);
      }
      is_starting_ = false;
    }
    if (--awaited_ == 0) done_(std::move(results_));
  }

  Router& router_;
  const KeyOperationInfo& operation_;
  std::span<const FilterKeys> requests_;
  RequestContext context_;
  std::function<void(ManyResults)> done_;
  std::optional<std::uint64_t> quota_left_;
  std::vector<Item> items_;              // one for each request
  std::vector<std::uint32_t> by_shard_;  // those that share calls
  std::array<std::uint32_t, most_share_keys> partition_of_key_{};
  std::map<ShardId, Queue> queues_;
  std::vector<Queue*> startable_;
  std::size_t shared_ = 0;      // the shares of an add that have been answered
  std::size_t went_apart_ = 0;  // of those
  bool is_starting_ = false;
  std::size_t awaited_ = 1;  // calls and lone requests, and at first the start itself
  ManyResults results_;
};

}  // namespace

void run_on_many(Router& router, const KeyOperationInfo& operation, std::span<const FilterKeys> requests,
                 const RequestContext& context, std::function<void(ManyResults)> done) {
  INVARIANT(context.access.can(operation.needs()));
  const auto many = std::make_shared<ManyFilters>(router, operation, requests, context, std::move(done));
  const Done<void> unfounded = [many](const Result<void>& failed) { many->fail_all(failed.error()); };
  router.shards().when_founded(context, unfounded, [many] { many->start(); });
}

std::size_t bytes_for_many(std::size_t requests) {
  constexpr std::size_t request_bytes = 384;  // with an error and its text
  constexpr std::size_t alone_bytes = 2 * limits::kib;
  return std::min(requests, limits::request_filters) * request_bytes +
         std::min<std::size_t>(requests, limits::shards) * alone_bytes;
}

}  // namespace bloomery
