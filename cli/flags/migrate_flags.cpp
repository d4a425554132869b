#include "cli/flags/client_flags.hpp"
#include "cli/flags/redis_url.hpp"
#include "common/net/secret.hpp"

namespace bloomery {

std::vector<CommandSpec> migrate_commands() {
  const auto command = std::make_shared<MigrateCommand>();
  const auto login = std::make_shared<RedisUrl>();
  CommandSpec spec = client_command(command, "migrate", "Copy the Bloom filters of a Redis with RedisBloom");
  Flag match = option("match", "GLOB", "Only the keys that match, as in SCAN",
                      into_once(command->match, "it is empty; leave it out to take all"));
  match.only_typed = true;
  const auto from_file = [](std::string_view path) { return read_secret_file(path); };
  spec.flags.insert(
      spec.flags.end(),
      {operand("SOURCE", "redis[s]://[USER:PASSWORD@]HOST:PORT[/DATABASE]; of a cluster, any node",
               into(command->source, parse_redis_url)),
       match, toggle("merge", "Add the source's keys to the filters that exist", command->merge),
       option("source-user", "NAME", "Unless the URL has one", into(login->user, parse_secret)),
       option("source-password", "PASSWORD", "Unless the URL has one", into(login->password, parse_secret)),
       option("source-password-file", "FILE", "The same, from a file", into(login->password, from_file)),
       option("source-ca-file", "FILE", "Certificates to trust for rediss, in place of the system's",
              into_path(command->source_ca_file)),
       option("source-cert", "FILE", "A client certificate, for a source that asks for one",
              into_path(command->source_cert)),
       option("source-key", "FILE", "Its private key", into_path(command->source_key))});
  spec.finish = [command, login]() -> Result<Invocation> {
    RedisUrl& source = command->source;
    // In `ann@host`, a password from elsewhere makes `ann` the user.
    if (source.has_lone_word && login->user.empty() && !login->password.empty())
      source.user = std::exchange(source.password, {});
    if (source.user.empty()) source.user = login->user;
    if (source.password.empty()) source.password = login->password;
    if (command->source_cert.empty() != command->source_key.empty())
      return fail(ErrorCode::invalid_request, "give both of --source-cert and --source-key, or neither");
    if (!source.tls && !(command->source_ca_file.empty() && command->source_cert.empty()))
      return fail(ErrorCode::invalid_request,
                  "--source-ca-file and --source-cert are for a rediss:// source");
    return *command;
  };
  return {spec};
}

}  // namespace bloomery
