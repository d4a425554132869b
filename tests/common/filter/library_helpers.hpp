#pragma once

#include <algorithm>
#include <bloomery/filter.hpp>
#include <functional>
#include <sstream>

#include "common/filter/core/filter_kind.hpp"
#include "tests/common/filter/keys.hpp"

namespace bloomery::test {

inline filter::Options options_for(filter::Type type, std::uint64_t capacity, double rate = 0.01) {
  return {.capacity = capacity,
          .error_rate = rate,
          .type = type,
          .seed = filter::find_kind(type)->hashing().foreign ? 0 : 7,
          .window_seconds = filter::find_kind(type)->can(filter::Capability::rotate) ? 60U : 0U};
}

inline double share_present(const filter::Filter& filter, const Keys& keys) {
  const std::vector<bool> present = filter.check(keys);
  return static_cast<double>(std::count(present.begin(), present.end(), true)) / present.size();
}

inline double measured_rate(const filter::Filter& filter) {
  static const Keys strangers{1'000'000'000, 200'000};
  return share_present(filter, strangers);
}

inline std::string file_of(const filter::Filter& filter,
                           filter::FileFormat format = filter::FileFormat::bloomery) {
  std::ostringstream out;
  filter.write(out, format);
  return out.str();
}

inline filter::Filter from_file(const std::string& file,
                                filter::FileFormat format = filter::FileFormat::bloomery) {
  std::istringstream in{file};
  in.exceptions(std::ios::failbit | std::ios::badbit);
  return filter::Filter::read(in, format);
}

inline std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const filter::FilterError& error) {
    return error.what();
  }
  return "";
}

}  // namespace bloomery::test
