#pragma once

#include "router/resp/commands.hpp"

// What the table of commands points to. Each is given words that admit() has passed.
namespace bloomery::resp {

// What clients are told that they speak to. They choose their commands by it.
inline constexpr std::string_view redis_version = "7.2.0";
inline constexpr int bloom_module_version = 20800;

// bloom_commands.cpp
Parsed<Items> plain_items(Words words);
Parsed<Items> items_with_default_filter(Words words);
Parsed<Items> bf_insert(Words words);
void bf_reserve(Call& call);
void bf_card(Call& call);
void bf_info(Call& call);

// cuckoo_commands.cpp
Parsed<Items> items_with_counting_filter(Words words);
Parsed<Items> cf_insert(Words words);
Parsed<Items> cf_insertnx(Words words);
void cf_reserve(Call& call);
void cf_info(Call& call);
void cf_debug(Call& call);
void cf_compact(Call& call);

// debug_commands.cpp
void bf_debug(Call& call);
void memory(Call& call);

// dump_commands.cpp
void bf_scandump(Call& call);
void bf_loadchunk(Call& call);

// name_commands.cpp
void del(Call& call);
void exists(Call& call);
void type(Call& call);
void rename(Call& call);
void renamenx(Call& call);

// keyspace_commands.cpp
void scan(Call& call);
void dbsize(Call& call);
void keys(Call& call);
void flush(Call& call);

// expiry_commands.cpp
Parsed<ExpiryOrder> expire(Words words);
Parsed<ExpiryOrder> pexpire(Words words);
Parsed<ExpiryOrder> expireat(Words words);
Parsed<ExpiryOrder> pexpireat(Words words);
Parsed<ExpiryOrder> persist(Words words);
void ttl(Call& call);
void pttl(Call& call);
void expiretime(Call& call);
void pexpiretime(Call& call);

// client_commands.cpp
void hello(Call& call);
void auth(Call& call);
void client(Call& call);
void select(Call& call);
void quit(Call& call);
void multi(Call& call);
void exec(Call& call);
void discard(Call& call);

// server_commands.cpp
void ping(Call& call);
void echo(Call& call);
void info(Call& call);
void command(Call& call);

}  // namespace bloomery::resp
