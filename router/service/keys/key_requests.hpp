#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "router/service/descriptor_cache.hpp"
#include "router/service/keys/combiner.hpp"

namespace bloomery {

class TemplateMeters;

// With an error, `answers` is empty, or is a write's and has `unsettled` for some keys.
using KeyResult = response::Answers;
using KeysDone = std::function<void(KeyResult)>;

// The operations on keys that are under way. Each sends one call to every shard that its keys fall in, and
// gathers the answers, all from one filter.
class KeyRequests {
 public:
  KeyRequests(ShardClient& client, ShardCalls& shards, DescriptorCache& descriptors, TemplateMeters& meters,
              std::size_t max_keys, Defer defer)
      : client_(client),
        shards_(shards),
        descriptors_(descriptors),
        meters_(meters),
        combiner_(shards.clock(), client, std::move(defer)),
        max_keys_(max_keys) {}

  void on_tick() { combiner_.on_tick(); }

  // `keys` must stay valid until the callback. `Reply` is the operation's. A claim or a release needs a
  // `lease`.
  template <class Reply = KeyResult>
  void run(const KeyOperationInfo& operation, const FilterTarget& target, const RequestKeys& keys,
           const RequestContext& context, std::type_identity_t<std::function<void(Reply)>> done,
           Lease lease = {}) {
    INVARIANT(std::holds_alternative<std::type_identity<Reply>>(operation.reply));
    start(operation, target, keys, lease, context, GatheredAnswers<Reply>{std::move(done)});
  }

  // Takes an add that a filter has `answered` to the filter `name`, or to `next` from when there is none of
  // that name, and each partition takes it once. The result is `moved` if it ended at `next`, and calls new
  // only what was new to both. `answered` must stay valid too.
  void add_following(const KeyOperationInfo& add, const std::string& name, const FilterTarget& next,
                     const RequestKeys& keys, std::span<const filter::Answer> answered,
                     const RequestContext& context, KeysDone done);

  // Takes up an add to a filter of one partition, which went in a call for many and got these `answers`.
  void continue_add(const SharedDescriptor& filter, const Precondition& precondition, KeyViews keys,
                    const RequestContext& context, KeyResult answers, KeysDone done);

  // About the most memory that a request for this many keys takes while it runs: each key's view, hash, place
  // and answer, their copies on the way to the journal, and a call to each shard.
  [[nodiscard]] static constexpr std::size_t bytes_for(std::size_t keys) {
    constexpr std::size_t key_bytes = 64;
    constexpr std::size_t call_bytes = 768;
    constexpr std::size_t usual_shards = 64;
    return std::min(keys, limits::request_keys) * key_bytes + std::min(keys, usual_shards) * call_bytes;
  }

 private:
  using AnyAnswers = ForEachKeyReply<GatheredAnswers>;
  struct Job;
  using Jobs = std::list<Job>;

  // One shard's part of a job.
  struct Part final : Combiner::Receiver {
    Part(KeyRequests& its_owner, Jobs::iterator its_job, const ShardShare& share)
        : owner(&its_owner), job(its_job), shard(share.shard), first(share.first_key), keys(share.keys) {}

    void on_settled(std::span<const filter::Answer> answers) override { owner->on_settled(*this, answers); }
    void on_response(Response&& response) override { owner->on_response(*this, std::move(response)); }
    [[nodiscard]] std::span<const std::uint32_t> positions() const;

    KeyRequests* owner;
    Jobs::iterator job;
    ShardId shard;
    std::uint32_t first;  // in the job's `positions`
    std::uint32_t keys;
    bool settled = false;  // by anything but NoPartition, or answers that have moved
  };

  struct Job {
    const KeyOperationInfo* operation = nullptr;
    Precondition precondition;
    RequestKeys keys;
    Lease lease;
    RequestContext context;
    std::string next_name;                     // of add_following(), until it has gone there
    std::span<const filter::Answer> answered;  // of add_following()

    SharedDescriptor descriptor;
    std::vector<std::uint32_t> positions;  // empty if there is one part, with all keys in their order
    std::vector<Part> parts;               // of the latest round
    bool any_taken = false;                // by a shard, in any round with this filter
    std::vector<filter::Answer> earlier;   // for each key or none: from partitions that have split (R24)
    bool missed_rebuild = false;           // a partition has named one that the descriptor does not
    std::size_t awaited = 0;
    Combiner::Seat seat;
    AnyAnswers answers;
    std::optional<Error> error;

    [[nodiscard]] bool follows() const { return !answered.empty(); }

    // Whether it adds keys that do not come from the filter's loader.
    [[nodiscard]] bool is_live_add() const { return operation->adds && precondition.loads == 0; }
    // Whether it has hashes that the filter's successor must be able to take too (R25).
    [[nodiscard]] bool mirrors_hashes(const Descriptor& filter) const {
      return keys.are_hashed() && filter.mirrors_adds() && is_live_add() && !follows();
    }
    // Whether it would acknowledge a key that only seems present, and may then leave with another.
    [[nodiscard]] bool trusts_short_hashes(const filter::FilterKind& kind) const {
      return operation == &add_absent_keys && !follows() &&
             kind.repeated_add() == filter::RepeatedAdd::counts && !counts_whole_hashes(kind);
    }
    // Whether a kept descriptor will do, as far as a build of its filter goes.
    [[nodiscard]] bool may_keep(const Descriptor& kept) const {
      if (mirrors_hashes(kept)) return false;
      return precondition.loads != 0 || (!kept.filling && !(kept.only_loaded && is_live_add()));
    }

    // False if the job must end, with its error set, and not go to what a lookup has found.
    [[nodiscard]] bool may_use(const Result<SharedDescriptor>& found);
    [[nodiscard]] std::vector<std::uint32_t> unsettled_positions() const;
    void inherit(std::span<const std::uint32_t> at, std::span<const filter::Answer> given);
    void note(Error failure);
    void reset_answers(std::size_t count);
  };

  void start(const KeyOperationInfo& operation, const FilterTarget& target, const RequestKeys& keys,
             Lease lease, const RequestContext& context, AnyAnswers&& answers);
  [[nodiscard]] Jobs::iterator open(const KeyOperationInfo& operation, const Precondition& precondition,
                                    const RequestKeys& keys, const RequestContext& context,
                                    AnyAnswers&& answers);
  void find_filter(Jobs::iterator job, const std::string& name);
  void note_adds(Jobs::iterator job, const Descriptor& filter);
  void send_if_successor_fits(Jobs::iterator job, const SharedDescriptor& filter);
  void look_up(Jobs::iterator job, const std::string& name);
  void send(Jobs::iterator job, SharedDescriptor descriptor);
  void call_shards(Jobs::iterator job, const SplitKeys& split);
  void look_again(Jobs::iterator job);
  void on_response(Part& part, Response&& response);
  void on_settled(Part& part, std::span<const filter::Answer> answers);
  void on_part_ended(Jobs::iterator job);
  void finish(Jobs::iterator job);
  void count_for_template(const Job& ended);
  void finish_live_add(Job& ended);

  ShardClient& client_;
  ShardCalls& shards_;
  DescriptorCache& descriptors_;
  TemplateMeters& meters_;
  KeySplitter splitter_;
  Combiner combiner_;
  std::size_t max_keys_;
  std::size_t keys_in_flight_ = 0;
  Jobs jobs_;
};

}  // namespace bloomery
