#include "router/http/keys/body_survey.hpp"

#include <algorithm>
#include <bit>

#include "common/filter/core/kernel.hpp"
#include "router/http/keys/byte_masks.hpp"

namespace bloomery::api {
namespace {

template <class Masks>
BodySurvey survey_with(std::string_view body, char separator) {
  std::size_t separators = 0;
  std::uint64_t backslashes = 0;
  for (; body.size() >= mask_bytes; body.remove_prefix(mask_bytes)) {
    separators += static_cast<std::size_t>(std::popcount(Masks::equal(body.data(), separator)));
    backslashes |= Masks::equal(body.data(), '\\');
  }
  return {separators + static_cast<std::size_t>(std::ranges::count(body, separator)),
          backslashes != 0 || body.find('\\') != body.npos};
}

}  // namespace

BodySurvey survey(std::string_view body, char separator) {
  return filter::dispatch<survey_with<PortableMasks>, survey_with<Avx2Masks>, survey_with<Avx512Masks>>(
      body, separator);
}

}  // namespace bloomery::api
