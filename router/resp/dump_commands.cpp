#include "router/resp/filter_calls.hpp"
#include "router/resp/handlers.hpp"

namespace bloomery::resp {
namespace {

void refuse_chunk(const Error& error, Writer& out) {
  error.code == ErrorCode::filter_not_found ? write_not_found(out) : out.error(error);
}

// A chunk that goes on with what the connection's last one did has no line of its own.
template <class T>
void audit_chunk(Call& call, std::string_view action, bool is_first, const Result<T>& result) {
  const std::string transfer = result ? fmt::format("{} {}", action, call.words[1]) : "";
  const bool goes_on = std::exchange(call.client.last_transfer, transfer) == transfer && result && !is_first;
  if (!goes_on) call.audit(action, call.words[1]).write(result);
}

}  // namespace

void bf_scandump(Call& call) {
  const std::optional<std::int64_t> iterator = to_integer(call.words[2]);
  if (!iterator) return call.out.error("Second argument must be numeric");
  call.router.dumps().scan({call.name(), *iterator, call.client.id}, call.context(),
                           call.then([&call, is_first = *iterator == 0](const Result<DumpChunk>& chunk) {
                             audit_chunk(call, "export", is_first, chunk);
                             if (!chunk) return refuse_chunk(chunk.error(), call.out);
                             if (chunk->iterator == 0) call.client.last_transfer.clear();
                             call.out.array(2);
                             call.out.integer(chunk->iterator);
                             call.out.bulk(chunk->bytes);
                           }));
}

void bf_loadchunk(Call& call) {
  const std::optional<std::int64_t> iterator = to_integer(call.words[2]);
  if (!iterator) return call.out.error("ERR Second argument must be numeric");
  call.router.loads().load(call.name(), *iterator, call.words[3], call.context(),
                           call.then([&call, is_first = *iterator == 1](const Result<void>& loaded) {
                             audit_chunk(call, "import", is_first, loaded);
                             loaded ? call.out.status("OK") : refuse_chunk(loaded.error(), call.out);
                           }));
}

}  // namespace bloomery::resp
