#pragma once

#include <vector>

#include "common/filter/core/export_file.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/include/bloomery/filter.hpp"

namespace bloomery::filter {

inline void require(bool holds, FilterError::Code code, std::string_view message) {
  if (!holds) throw FilterError{code, std::string{message}};
}

// A filter's settings and all its partitions.
struct WholeFilter {
  // With no key. Its splits must be valid.
  explicit WholeFilter(ExportHeader settings);

  // Throws unless its kind has the capability.
  void need(Capability capability, const char* verb) const;

  [[nodiscard]] AnyState empty_partition(std::uint32_t number) const;

  ExportHeader header;
  const Hashing& hashing;
  PartitionTree tree;
  std::vector<std::uint32_t> numbers;  // of the partitions that answer, ascending
  std::vector<AnyState> partitions;    // by number; the others have no layers
};

struct Filter::State : WholeFilter {
  using WholeFilter::WholeFilter;
};

}  // namespace bloomery::filter
