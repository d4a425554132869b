#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace bloomery::node {

// Tells which pages of replies may hold a client's request, so that a new request reads none. A request
// leaves a reply in every partition that it reaches, so all shards of a node share one index, where it takes
// about five bytes once. Any thread may use it.
//
// Requests that are entered one after another form a cohort, and a page notes the cohorts of its own. The
// index is no part of the replicated state: a wrong guess costs a read, and it never misses.
class ReplyIndex {
 public:
  struct Table;

  struct Cohort {
    const Table* table = nullptr;
    std::uint32_t number = 0;
  };
  using Cohorts = std::vector<Cohort>;

  // The cohorts of one page. Their requests stay in the index for as long as this lives.
  class Entries {
   public:
    [[nodiscard]] bool meet(const Cohorts& cohorts) const;
    [[nodiscard]] std::uint64_t footprint() const { return runs_.capacity() * sizeof(Run); }

   private:
    friend class ReplyIndex;
    struct Run {
      std::shared_ptr<const Table> table;
      std::uint32_t first = 0;
      std::uint32_t last = 0;
    };
    std::vector<Run> runs_;
  };

  // How long ago another shard may have entered the same requests. A new page shares only recent entries, or
  // a request that is repeated for ever would keep its whole table.
  enum class Age : std::uint8_t { recent, any };

  // Sizes the pages for a node with so much memory for filters.
  explicit ReplyIndex(std::uint64_t budget_bytes);

  [[nodiscard]] Entries enter(std::span<const std::uint64_t> groups, Age age);
  [[nodiscard]] Cohorts find(std::uint64_t group) const;

  // Frees what no page needs any more, and gives the size of the rest.
  [[nodiscard]] std::uint64_t trim();

  // A page is full at the first size, and worth leaving to the disk from the second.
  [[nodiscard]] std::size_t page_bytes() const { return page_bytes_; }
  [[nodiscard]] std::size_t least_cold_bytes() const { return page_bytes_ / 32; }

 private:
  void add_table();

  std::size_t page_bytes_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Table>> tables_;  // oldest first
};

}  // namespace bloomery::node
