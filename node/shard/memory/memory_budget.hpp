#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"
#include "common/filter/core/paged_memory.hpp"
#include "node/shard/replies/reply_index.hpp"

namespace bloomery::node {

// What a node may spend on filters and remembered replies. All threads share it.
class MemoryBudget {
 public:
  // A share of the budget, given back when it is destroyed.
  class Charge {
   public:
    Charge() = default;
    explicit Charge(MemoryBudget& budget) : total_(&budget.used_) {}
    Charge(Charge&& other) noexcept : total_(other.total_), bytes_(std::exchange(other.bytes_, 0)) {}
    Charge& operator=(Charge&& other) noexcept;
    ~Charge() { set(0); }

    // Never refused, as applying an entry must not depend on a local limit (R7).
    void set(std::uint64_t bytes);
    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

   private:
    friend class MemoryBudget;
    std::atomic<std::uint64_t>* total_ = nullptr;
    std::uint64_t bytes_ = 0;
  };

  // What is counted for the whole node, apart from the filters' share.
  enum class Tally : std::uint8_t {
    backlog,        // entries that are not yet applied
    waiting_calls,  // at leaders
    borrowed,       // layers that lie in scratch()
    demanded,       // what every thread should make room for
    releasable,     // replies that leave memory once a checkpoint has them; they are charged besides
    claims,         // held, which are charged besides, and on their way into a log
  };

  explicit MemoryBudget(std::uint64_t limit, filter::PagedMemory::Lender* scratch = nullptr)
      : limit_(limit), scratch_(scratch) {}

  [[nodiscard]] Charge count_in(Tally tally, std::uint64_t bytes = 0);
  [[nodiscard]] std::uint64_t total(Tally tally) const {
    return tallies_.at(static_cast<std::size_t>(tally)).load(std::memory_order_relaxed);
  }

  // For the layers that committed entries need and that do not fit. Without it, they pass the limit.
  [[nodiscard]] filter::PagedMemory::Lender* scratch() const { return scratch_; }

  // For filters, which leave a sixteenth to replies so that a full node still takes adds.
  [[nodiscard]] std::optional<Charge> reserve(std::uint64_t bytes) {
    return reserve_below(filter_ceiling(), bytes);
  }
  [[nodiscard]] std::uint64_t free_for_filters() const {
    return filter_ceiling() - std::min(filter_ceiling(), used());
  }

  // For filters that come back from a checkpoint, which may take that sixteenth too.
  [[nodiscard]] std::optional<Charge> reserve_again(std::uint64_t bytes) {
    return reserve_below(limit_, bytes);
  }

  [[nodiscard]] const std::shared_ptr<ReplyIndex>& reply_index() const { return reply_index_; }

  [[nodiscard]] bool exhausted() const { return used() >= limit_; }
  [[nodiscard]] std::uint64_t used() const { return used_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  // Less than what filters leave, since only an add or a release ends a claim early.
  [[nodiscard]] std::uint64_t claims_ceiling() const { return limit_ / limits::claims_memory_share; }
  [[nodiscard]] std::uint64_t filter_ceiling() const { return limit_ - limit_ / 16; }

 private:
  [[nodiscard]] std::optional<Charge> reserve_below(std::uint64_t ceiling, std::uint64_t bytes);

  std::uint64_t limit_;
  filter::PagedMemory::Lender* scratch_;
  std::array<std::atomic<std::uint64_t>, 6> tallies_{};
  std::atomic<std::uint64_t> used_ = 0;
  std::shared_ptr<ReplyIndex> reply_index_ = std::make_shared<ReplyIndex>(limit_);
};

// For what would not fit if all else left memory.
[[nodiscard]] Error out_of_memory(std::uint64_t needed, std::uint64_t ceiling);

// For a stored filter that is larger than the limit, which was lowered.
[[nodiscard]] Error does_not_fit(std::uint64_t needed, std::uint64_t limit);

}  // namespace bloomery::node
