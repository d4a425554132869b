#include "common/filter/library/filter_state.hpp"

#include <utility>

namespace bloomery::filter {

WholeFilter::WholeFilter(ExportHeader settings)
    : header{std::move(settings)},
      hashing{header.goal.kind().hashing()},
      tree{header.goal.partitions, header.split_parents},
      partitions(tree.numbers()) {
  for (std::uint32_t number = 0; number < tree.numbers(); ++number) {
    if (!tree.answers(number)) continue;
    numbers.push_back(number);
    partitions[number] = empty_partition(number);
  }
}

void WholeFilter::need(Capability capability, const char* verb) const {
  if (header.goal.kind().can(capability)) return;
  throw FilterError{FilterError::Code::incompatible,
                    "only a " + type_names(capability) + " filter can " + verb};
}

AnyState WholeFilter::empty_partition(std::uint32_t number) const {
  return AnyState::start(header.first_layer.over(tree.place_of(number).span));
}

}  // namespace bloomery::filter
