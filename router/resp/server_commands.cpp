#include <array>
#include <utility>

#include "router/resp/handlers.hpp"

namespace bloomery::resp {
namespace {

void describe_command(const Command& one, Writer& out) {
  const int names = one.last_name == 0 ? 0 : 1;
  out.array(10);
  out.bulk(one.name);
  out.integer(one.arity);
  out.array(1);
  out.status(one.needs == Rights::write || one.needs == Rights::admin ? "write" : "readonly");
  out.integer(names);
  out.integer(one.last_name);
  out.integer(names);
  // Categories, tips, key specifications and subcommands.
  for (int list = 0; list < 4; ++list) out.array(0);
}

}  // namespace

void ping(Call& call) {
  if (call.words.size() > 2) return call.out.error(wrong_arity("ping"));
  call.words.size() == 2 ? call.out.bulk(call.words[1]) : call.out.status("PONG");
}

void echo(Call& call) { call.out.bulk(call.words[1]); }

// It asks no shard, since clients send it to learn whether they may use the connection.
void info(Call& call) {
  using Section = std::pair<std::string_view, std::string>;
  static const std::array sections{
      Section{"server",
              fmt::format("# Server\r\nredis_version:{}\r\nredis_mode:standalone\r\nbloomery_version:{}\r\n",
                          redis_version, BLOOMERY_VERSION)},
      Section{"persistence", "# Persistence\r\nloading:0\r\n"},
      Section{"replication", "# Replication\r\nrole:master\r\nconnected_slaves:0\r\n"},
      Section{"modules", fmt::format("# Modules\r\nmodule:name=bf,ver={}\r\n", bloom_module_version)},
      Section{"cluster", "# Cluster\r\ncluster_enabled:0\r\n"}};
  const Words asked = call.words.subspan(1);
  const auto names = [asked](std::string_view section) {
    return std::ranges::any_of(asked, [section](std::string_view word) { return spells(word, section); });
  };
  const bool all = asked.empty() || names("all") || names("default") || names("everything");
  std::string text;
  for (const auto& [name, lines] : sections) {
    if (all || names(name)) text.append(text.empty() ? "" : "\r\n").append(lines);
  }
  call.out.verbatim(text);
}

void command(Call& call) {
  constexpr std::size_t most_names = 1000;
  const Words words = call.words;
  Writer& out = call.out;
  if (words.size() == 1 || (words.size() == 2 && spells(words[1], "info"))) {
    out.array(commands().size());
    for (const Command& one : commands()) describe_command(one, out);
  } else if (spells(words[1], "info")) {
    if (words.size() > most_names) return out.error(wrong_arity("command|info"));
    out.array(words.size() - 2);
    for (const std::string_view name : words.subspan(2)) {
      const Command* one = find_command(name);
      one != nullptr ? describe_command(*one, out) : out.null();
    }
  } else if (spells(words[1], "count")) {
    out.integer(std::ssize(commands()));
  } else if (spells(words[1], "list")) {
    if (words.size() > 2) return out.error(syntax_error);
    out.array(commands().size());
    for (const Command& one : commands()) out.bulk(one.name);
  } else if (spells(words[1], "docs")) {
    out.map(0);
  } else {
    out.error(fmt::format("ERR unknown subcommand '{}'. Try COUNT, INFO or LIST.", clipped(words[1])));
  }
}

}  // namespace bloomery::resp
