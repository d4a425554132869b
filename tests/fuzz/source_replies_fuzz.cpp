// The input is what the source of a migration sends. It must give the same replies however it is cut.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "cli/migrate/redis/keyspace.hpp"
#include "common/base/invariant.hpp"

using namespace bloomery::migrate;

namespace {

std::string outline(const Reply& reply) {
  std::string text = fmt::format("{} {} {} [", static_cast<int>(reply.kind), reply.number, reply.text);
  for (const Reply& item : reply.items) text += outline(item);
  return text + (parse_slot_claim(reply.text) ? "] slots" : "]");
}

std::string replies_in(std::string_view input, std::size_t step) {
  ReplyReader reader;
  std::string all;
  for (std::size_t at = 0; at < input.size(); at += step) {
    for (std::string_view bytes = input.substr(at, step);;) {
      const auto reply = reader.read(std::exchange(bytes, {}), input.size());
      if (!reply) return all + reply.error().message;
      if (!*reply) break;
      all += outline(**reply);
    }
  }
  return all;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input{reinterpret_cast<const char*>(data), size};
  INVARIANT(replies_in(input, size) == replies_in(input, 3));
  static_cast<void>(parse_slot_claim(input));
  return 0;
}
