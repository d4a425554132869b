// The input is the body of a bulk import. What is read must not depend on where the bytes are cut.

#include <cstdint>

#include "common/base/invariant.hpp"
#include "router/http/json/filter_stream.hpp"

using namespace bloomery;

namespace {

std::string transcript(std::string_view rest, std::size_t step) {
  using Reader = api::FilterStreamReader;
  Reader reader;
  std::string seen;
  for (std::string_view input; !input.empty() || !rest.empty();) {
    if (input.empty()) {
      input = rest.substr(0, step);
      rest.remove_prefix(input.size());
    }
    const Reader::Item item = reader.read(input);
    if (const auto* error = std::get_if<Error>(&item)) return seen + error->message;
    if (const auto* head = std::get_if<Reader::Head>(&item))
      seen += fmt::format("[{} {}]", head->fields.size(), head->bytes);
    if (const auto* chunk = std::get_if<Reader::Chunk>(&item))
      seen.append(chunk->bytes).append(chunk->last ? "." : "");
  }
  return seen + (reader.finish() ? "whole" : "cut");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input{reinterpret_cast<const char*>(data), size};
  INVARIANT(transcript(input, size) == transcript(input, 3));
  return 0;
}
