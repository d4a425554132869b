#pragma once

#include <boost/intrusive/set.hpp>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "node/shard/catalog/catalog_entry.hpp"

namespace bloomery::node {

// Entries in the order of their names and of their scan_rank(). There may be millions, so each is one
// allocation that holds its links and its encoding: a quarter of what it would take as a struct in two maps.
class CatalogTable {
  using Hook = boost::intrusive::set_member_hook<boost::intrusive::optimize_size<true>>;

 public:
  // Its encoding follows it in memory.
  class Row {
   public:
    [[nodiscard]] CatalogEntry entry() const;
    [[nodiscard]] std::string_view encoded() const {
      return {reinterpret_cast<const char*>(this + 1), size_};
    }
    [[nodiscard]] std::string_view name() const { return encoded().substr(name_at_, name_size_); }
    [[nodiscard]] std::uint64_t rank() const { return scan_rank(name()); }
    [[nodiscard]] std::uint64_t bytes() const;

    // The table does not look at these two.
    mutable Instant used_at;
    mutable bool changed = false;

   private:
    friend class CatalogTable;
    std::uint8_t name_at_ = 0;
    std::uint16_t name_size_ = 0;
    std::uint32_t size_ = 0;
    Hook name_hook_;
    Hook rank_hook_;
  };

 private:
  struct NameOf {
    using type = std::string_view;
    type operator()(const Row& row) const { return row.name(); }
  };
  struct RankOf {
    using type = std::uint64_t;
    type operator()(const Row& row) const { return row.rank(); }
  };
  template <Hook Row::* Member, class KeyOf>
  using Order = boost::intrusive::multiset<Row, boost::intrusive::member_hook<Row, Hook, Member>,
                                           boost::intrusive::key_of_value<KeyOf>>;

 public:
  using ByName = Order<&Row::name_hook_, NameOf>;
  using ByRank = Order<&Row::rank_hook_, RankOf>;

  CatalogTable() = default;
  CatalogTable(CatalogTable&& other) noexcept { *this = std::move(other); }
  CatalogTable& operator=(CatalogTable&& other) noexcept;
  ~CatalogTable();

  // Null if there is none. A row stays where it is until it is erased.
  [[nodiscard]] const Row* find(std::string_view name) const;

  // The name must be a new one.
  const Row& insert(const CatalogEntry& entry);
  void erase(const Row& row);

  [[nodiscard]] const ByName& by_name() const { return by_name_; }
  [[nodiscard]] const ByRank& by_rank() const { return by_rank_; }
  [[nodiscard]] std::size_t size() const { return by_name_.size(); }
  [[nodiscard]] bool empty() const { return by_name_.empty(); }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  ByName by_name_;
  ByRank by_rank_;
  std::uint64_t bytes_ = 0;
};

}  // namespace bloomery::node
