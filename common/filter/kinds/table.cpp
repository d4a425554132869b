#include "common/filter/kinds/table.hpp"

#include <array>

namespace bloomery::filter {

std::span<const FilterKind* const> all_kinds() {
  static const std::array table{&bloom_kind,
                                &counters_kind,
                                &rolling_kind,
                                &classic_kind,
                                &set_kind,
                                &counted_hashes_kind,
                                &fingerprints_kind,
                                &ordered_bloom_kind,
                                &ordered_rolling_kind,
                                &redisbloom_kind,
                                &redisbloom_rounded_kind,
                                &redisbloom_32_kind,
                                &redisbloom_32_rounded_kind};
  return table;
}

std::unique_ptr<FileWriter> make_writer(FileFormat format) {
  if (format == FileFormat::guava) return make_guava_writer();
  return std::make_unique<ExportWriter>();
}

std::unique_ptr<FileReader> make_reader(FileFormat format) {
  if (format == FileFormat::guava) return make_guava_reader();
  return std::make_unique<ExportReader>();
}

}  // namespace bloomery::filter
