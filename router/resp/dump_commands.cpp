#include "router/resp/filter_calls.hpp"
#include "router/resp/handlers.hpp"

namespace bloomery::resp {
namespace {

void refuse_chunk(const Error& error, Writer& out) {
  error.code == ErrorCode::filter_not_found ? write_not_found(out) : out.error(error);
}

// For its first chunk, and for any with which a connection joins in.
AuditLine audit_transfer(Call& call, std::string_view action, bool is_first) {
  const std::string transfer = fmt::format("{} {}", action, call.words[1]);
  const bool is_other = std::exchange(call.client.last_transfer, transfer) != transfer;
  return is_first || is_other ? call.audit(action, call.words[1]) : AuditLine{};
}

}  // namespace

void bf_scandump(Call& call) {
  const std::optional<std::int64_t> iterator = to_integer(call.words[2]);
  if (!iterator) return call.out.error("Second argument must be numeric");
  call.router.dumps().scan(
      {call.name(), *iterator, call.client.id}, call.context(),
      call.then([&out = call.out,
                 audit = audit_transfer(call, "export", *iterator == 0)](const Result<DumpChunk>& chunk) {
        audit.write(chunk);
        if (!chunk) return refuse_chunk(chunk.error(), out);
        out.array(2);
        out.integer(chunk->iterator);
        out.bulk(chunk->bytes);
      }));
}

void bf_loadchunk(Call& call) {
  const std::optional<std::int64_t> iterator = to_integer(call.words[2]);
  if (!iterator) return call.out.error("ERR Second argument must be numeric");
  call.router.loads().load(
      call.name(), *iterator, call.words[3], call.context(),
      call.then([&out = call.out,
                 audit = audit_transfer(call, "import", *iterator == 1)](const Result<void>& loaded) {
        audit.write(loaded);
        loaded ? out.status("OK") : refuse_chunk(loaded.error(), out);
      }));
}

}  // namespace bloomery::resp
