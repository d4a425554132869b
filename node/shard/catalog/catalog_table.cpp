#include "node/shard/catalog/catalog_table.hpp"

#include <memory>
#include <new>

#include "common/base/invariant.hpp"
#include "common/wire/codec.hpp"

namespace bloomery::node {
namespace {

// The step between an allocator's sizes, for a row of a usual length.
constexpr std::uint64_t row_step_bytes = 32;

void destroy_row(CatalogTable::Row* row) {
  std::destroy_at(row);
  ::operator delete(row);
}

}  // namespace

CatalogEntry CatalogTable::Row::entry() const { return codec::decode<CatalogEntry>(encoded()).value(); }

std::uint64_t CatalogTable::Row::bytes() const {
  return (sizeof(Row) + size_ + row_step_bytes - 1) / row_step_bytes * row_step_bytes;
}

CatalogTable& CatalogTable::operator=(CatalogTable&& other) noexcept {
  by_name_.swap(other.by_name_);
  by_rank_.swap(other.by_rank_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

CatalogTable::~CatalogTable() {
  by_rank_.clear();
  by_name_.clear_and_dispose(destroy_row);
}

const CatalogTable::Row* CatalogTable::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &*found;
}

const CatalogTable::Row& CatalogTable::insert(const CatalogEntry& entry) {
  const std::string encoded = codec::encode(entry);
  char* const memory = static_cast<char*>(::operator new(sizeof(Row) + encoded.size()));
  Row& row = *new (memory) Row;
  row.size_ = static_cast<std::uint32_t>(encoded.copy(memory + sizeof(Row), encoded.size()));
  // The name is the first thing in an entry's encoding.
  row.name_at_ = static_cast<std::uint8_t>(encoded.find(entry.descriptor.name));
  row.name_size_ = static_cast<std::uint16_t>(entry.descriptor.name.size());
  INVARIANT(row.name() == entry.descriptor.name);
  by_name_.insert(row);
  by_rank_.insert(row);
  bytes_ += row.bytes();
  return row;
}

void CatalogTable::erase(const Row& row) {
  bytes_ -= row.bytes();
  by_rank_.erase(by_rank_.iterator_to(row));
  by_name_.erase_and_dispose(by_name_.iterator_to(row), destroy_row);
}

}  // namespace bloomery::node
