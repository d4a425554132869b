#include "router/resp/handlers.hpp"

namespace bloomery::resp {

void bf_scandump(Call& call) {
  call.out.error(
      "ERR Bloomery neither writes nor reads RedisBloom's dumps; copy its filters with `bloomery export` and "
      "`bloomery import`, and fill one from RedisBloom by adding its keys again");
}

void bf_loadchunk(Call& call) { bf_scandump(call); }

}  // namespace bloomery::resp
