#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "router/service/directory.hpp"
#include "router/service/filter_service.hpp"
#include "router/service/key_splitter.hpp"

namespace bloomery {

// The adds, removes and checks under way. Each sends one call to every shard that its keys fall in, and
// gathers the answers, all from one filter.
class KeyRequests {
 public:
  enum class Verb : std::uint8_t { check, add, remove };
  using Keys = FilterService::Keys;
  using AddDone = std::function<void(Additions)>;
  using CheckDone = Done<std::vector<filter::Answer>>;

  KeyRequests(ShardClient& client, Directory& directory, std::size_t max_keys)
      : client_(client), directory_(directory), max_keys_(max_keys) {}

  // `done` is a CheckDone for a check, and else an AddDone.
  void start(Verb verb, const FilterTarget& target, Keys keys, IdempotencyId id, Instant give_up_at,
             std::variant<AddDone, CheckDone> done);

 private:
  struct Job;
  using Jobs = std::list<Job>;

  // One shard's part of a job.
  struct Share {
    Jobs::iterator job;
    ShardId shard = 0;
    std::uint32_t first = 0;  // in the job's `positions`
    std::uint32_t keys = 0;
    bool settled = false;  // by anything but NoPartition
  };

  struct Job {
    Verb verb = Verb::check;
    Precondition precondition;
    Keys keys;
    IdempotencyId id;
    Instant give_up_at;
    std::variant<AddDone, CheckDone> done;

    SharedDescriptor descriptor;
    std::vector<std::uint32_t> positions;
    std::vector<Share> shares;
    std::size_t awaited = 0;
    std::vector<filter::Answer> answers;
    std::optional<Error> error;

    [[nodiscard]] Request request_for(KeyBatch batch) const;
    void note(Error failure);
    void scatter(const Share& share, std::vector<filter::Answer> given);
  };

  void look_up(Jobs::iterator job, const std::string& name);
  void send(Jobs::iterator job, SharedDescriptor descriptor);
  void on_response(Share& share, Response&& response);
  void finish(Jobs::iterator job);

  ShardClient& client_;
  Directory& directory_;
  KeySplitter splitter_;
  std::size_t max_keys_;
  std::size_t keys_in_flight_ = 0;
  Jobs jobs_;
};

}  // namespace bloomery
