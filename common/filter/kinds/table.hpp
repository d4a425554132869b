#pragma once

#include "common/filter/core/export_file.hpp"
#include "common/filter/core/filter_kind.hpp"

// What each folder gives to table.cpp. Nothing outside kinds/ includes this, or anything else in here.
namespace bloomery::filter {

extern const FilterKind& bloom_kind;
extern const FilterKind& counters_kind;
extern const FilterKind& rolling_kind;
extern const FilterKind& classic_kind;
extern const FilterKind& set_kind;
extern const FilterKind& counted_hashes_kind;
extern const FilterKind& fingerprints_kind;
extern const FilterKind& ordered_bloom_kind;
extern const FilterKind& ordered_rolling_kind;
extern const FilterKind& redisbloom_kind;
extern const FilterKind& redisbloom_rounded_kind;
extern const FilterKind& redisbloom_32_kind;
extern const FilterKind& redisbloom_32_rounded_kind;

[[nodiscard]] std::unique_ptr<FileWriter> make_guava_writer();
[[nodiscard]] std::unique_ptr<FileReader> make_guava_reader();

}  // namespace bloomery::filter
