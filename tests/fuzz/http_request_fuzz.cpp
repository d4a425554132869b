// However a stream is cut into reads, it holds the same requests, and their memory is all given back.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "common/base/invariant.hpp"
#include "common/net/http/request_reader.hpp"

namespace {

using namespace bloomery::http;

std::vector<std::string> requests_in(std::string_view stream, std::size_t read_bytes, Budget& budget) {
  const Options options{.head_fields = 8, .body_bytes = 10'000};
  RequestReader reader{options, budget};
  std::vector<std::string> requests;
  const auto feed = [&] {
    const std::span<char> space = reader.space().value();
    INVARIANT(!space.empty());
    const std::size_t bytes = stream.copy(space.data(), std::min(space.size(), read_bytes));
    stream.remove_prefix(bytes);
    reader.received(bytes);
    return bytes > 0;
  };
  while (const auto progress = reader.parse()) {
    if (*progress == RequestReader::Progress::needs_bytes) {
      if (!feed()) break;
      continue;
    }
    const Request& request = reader.request();
    std::string body{request.body};
    if (*progress == RequestReader::Progress::head) {
      // Bodies come whole, or piece by piece, by the length of the target.
      if (request.target.size() % 2 == 0) continue;
      reader.stream();
      for (auto piece = reader.piece(); !piece || *piece != ""; piece = reader.piece()) {
        if (!piece || (!*piece && !feed())) return requests;
        if (*piece) body += **piece;
      }
    }
    std::string& text = requests.emplace_back(fmt::format("{} {} {}", request.method, request.target, body));
    for (const Header& header : request.headers) text += fmt::format("|{}:{}", header.name, header.value);
    reader.next();
  }
  return requests;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Longer size lines of chunks are refused only when they are seen unfinished.
  const std::string_view stream{reinterpret_cast<const char*>(data), std::min<std::size_t>(size, 16'000)};
  Budget budget{1 << 20};
  const auto whole = requests_in(stream, size, budget);
  for (const std::size_t read_bytes : {1, 2, 7}) INVARIANT(requests_in(stream, read_bytes, budget) == whole);
  INVARIANT(budget.used() == 0);
  return 0;
}
