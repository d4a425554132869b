#include "common/base/limits.hpp"
#include "router/resp/handlers.hpp"

namespace bloomery::resp {
namespace {

// Any user name will do: the token alone says what a client may do.
void sign_in(Call& call, std::string_view token, const std::function<void()>& then) {
  call.authenticator.find(token, call.then([&call, token, then](const Result<Access>& found) {
    if (!found) return call.out.error(found.error());
    if (found->is_nobody())
      return call.out.error("WRONGPASS invalid username-password pair or user is disabled.");
    call.client.access = *found;
    call.client.token = token.substr(0, secret_bytes);  // a server without tokens takes any
    call.client.last_transfer.clear();
    then();
  }));
}

Parsed<void> check_label(std::string_view what, std::string_view label) {
  if (label.size() > limits::name_bytes)
    return Refusal{fmt::format("ERR {} may have {} bytes at most", what, limits::name_bytes)};
  if (std::ranges::all_of(label, [](char letter) { return letter > ' ' && letter <= '~'; })) return {};
  return Refusal{fmt::format("ERR {} cannot contain spaces, newlines or special characters.", what)};
}

void set_label(std::string& field, std::string_view what, std::string_view label, Writer& out) {
  if (const auto valid = check_label(what, label); !valid) return out.error(valid.error());
  field = label;
  out.status("OK");
}

struct Greeting {
  int version = 0;
  std::optional<std::string_view> token;
  std::optional<std::string_view> name;
};

Parsed<Greeting> read_greeting(const Call& call) {
  const Words words = call.words;
  const std::optional<std::int64_t> version = words.size() > 1 ? to_integer(words[1]) : call.out.version;
  if (!version) return Refusal{"ERR Protocol version is not an integer or out of range"};
  if (*version != 2 && *version != 3) return Refusal{"NOPROTO unsupported protocol version"};
  std::optional<std::string_view> token;
  std::optional<std::string_view> name;
  for (std::size_t at = 2; at < words.size(); ++at) {
    if (spells(words[at], "auth") && at + 2 < words.size()) {
      token = words[at += 2];
    } else if (spells(words[at], "setname") && at + 1 < words.size()) {
      name = words[++at];
      if (auto valid = check_label("Client names", *name); !valid) return Refusal{valid.error()};
    } else {
      return Refusal{fmt::format("ERR Syntax error in HELLO option '{}'", clipped(words[at]))};
    }
  }
  return Greeting{static_cast<int>(*version), token, name};
}

void greet(Call& call, const Greeting& greeting) {
  Writer& out = call.out;
  if (call.client.access.is_nobody()) {
    return out.error(
        "NOAUTH HELLO must be called with the client already authenticated; send HELLO 3 AUTH default TOKEN");
  }
  if (greeting.name) call.client.name = *greeting.name;
  out.version = greeting.version;
  const auto text = [&out](std::string_view key, std::string_view value) {
    out.bulk(key);
    out.bulk(value);
  };
  const auto number = [&out](std::string_view key, std::int64_t value) {
    out.bulk(key);
    out.integer(value);
  };
  out.map(7);
  text("server", "redis");
  text("version", redis_version);
  number("proto", out.version);
  number("id", call.client.id);
  text("mode", "standalone");
  text("role", "master");
  out.bulk("modules");
  out.array(1);
  out.map(2);
  text("name", "bf");
  number("ver", bloom_module_version);
}

}  // namespace

void hello(Call& call) {
  const Parsed<Greeting> greeting = read_greeting(call);
  if (!greeting) return call.out.error(greeting.error());
  if (!greeting->token) return greet(call, *greeting);
  sign_in(call, *greeting->token, [&call, read = *greeting] { greet(call, read); });
}

void auth(Call& call) {
  if (call.words.size() > 3) return call.out.error(syntax_error);
  sign_in(call, call.words.back(), [&out = call.out] { out.status("OK"); });
}

void client(Call& call) {
  const Words words = call.words;
  Client& self = call.client;
  Writer& out = call.out;
  const auto is = [words](std::string_view subcommand, std::size_t arity) {
    return spells(words[1], subcommand) && words.size() == arity;
  };
  if (is("id", 2)) return out.integer(self.id);
  if (is("getname", 2)) return self.name.empty() ? out.null() : out.bulk(self.name);
  if (is("setname", 3)) return set_label(self.name, "Client names", words[2], out);
  if (is("setinfo", 4)) {
    if (spells(words[2], "lib-name")) return set_label(self.library, words[2], words[3], out);
    if (spells(words[2], "lib-ver")) return set_label(self.library_version, words[2], words[3], out);
    return out.error(fmt::format("ERR Unrecognized option '{}'", clipped(words[2])));
  }
  if (is("info", 2)) {
    return out.verbatim(fmt::format("id={} name={} db=0 resp={} lib-name={} lib-ver={}\n", self.id, self.name,
                                    out.version, self.library, self.library_version));
  }
  for (const std::string_view known : {"id", "getname", "setname", "setinfo", "info"}) {
    if (spells(words[1], known)) return out.error(wrong_arity(fmt::format("client|{}", known)));
  }
  out.error(fmt::format("ERR unknown subcommand '{}'. Try ID, GETNAME, SETNAME, SETINFO or INFO.",
                        clipped(words[1])));
}

void select(Call& call) {
  const auto database = to_integer(call.words[1]);
  if (!database) return call.out.error(not_an_integer);
  *database == 0 ? call.out.status("OK") : call.out.error("ERR DB index is out of range");
}

void quit(Call& call) {
  call.client.leaving = true;
  call.out.status("OK");
}

void multi(Call& call) {
  if (call.client.transaction.is_open()) return call.out.error("ERR MULTI calls can not be nested");
  call.client.transaction.begin();
  call.out.status("OK");
}

// The commands write the array's elements as they run.
void exec(Call& call) {
  Transaction& transaction = call.client.transaction;
  if (!transaction.is_open()) return call.out.error("ERR EXEC without MULTI");
  if (!transaction.is_spoiled()) return call.out.array(transaction.commit());
  transaction.discard();
  call.out.error("EXECABORT Transaction discarded because of previous errors.");
}

void discard(Call& call) {
  if (!call.client.transaction.is_open()) return call.out.error("ERR DISCARD without MULTI");
  call.client.transaction.discard();
  call.out.status("OK");
}

}  // namespace bloomery::resp
