#include "cli/flags/security_flags.hpp"

#include <algorithm>
#include <cctype>
#include <memory>
#include <utility>

#include "common/net/secret.hpp"

namespace bloomery {
namespace {

Flag file_flag(std::string name, std::string help, std::filesystem::path& field) {
  return option(std::move(name), "FILE", std::move(help), into(field, non_empty("the file's name is empty")));
}

// --NAME, and then --NAME-file, which is stored after it.
void add_secret_flags(std::vector<Flag>& flags, const std::string& name, std::string help, Secret& field,
                      std::filesystem::path& file) {
  const auto typed = std::make_shared<bool>(false);
  const auto from_text = [&field, typed](std::string_view text) {
    *typed = true;
    return parse_secret(text).map([&field](const std::string& value) { field = Secret{std::vector{value}}; });
  };
  const auto from_file = [&field, &file, typed, name](std::string_view path) -> Result<void> {
    if (*typed)
      return fail(ErrorCode::invalid_request, "--{} or its variable is set too; give only one", name);
    file = path;
    return read_secrets(file).map(
        [&field](std::vector<std::string> values) { field = Secret{std::move(values)}; });
  };
  flags.push_back(option(name, "SECRET", std::move(help), from_text));
  flags.push_back(option(name + "-file", "FILE",
                         "The same from a file, one value a line, which is reread when it changes",
                         from_file));
}

Flag allow_host_flag(std::vector<std::string>& field) {
  const auto store = [&field](std::string_view text) -> Result<void> {
    const auto hosts = parse_host_names(text);
    if (!hosts) return fail(hosts.error());
    field.insert(field.end(), hosts->begin(), hosts->end());
    return {};
  };
  return option("allow-host", "NAME[,NAME]",
                "Host names to answer to without a token, beside localhost and IP addresses", store);
}

Result<void> both_or_neither(std::string_view one, bool has_one, std::string_view other, bool has_other) {
  if (has_one == has_other) return {};
  return fail(ErrorCode::invalid_request, "{} needs {}", has_one ? one : other, has_one ? other : one);
}

Result<void> load_credentials(Security& security, bool is_node) {
  const EtcdAccess& etcd = security.etcd;
  for (const Result<void>& check :
       {check_tokens(security.token.values(), security.read_token.values()),
        both_or_neither("--tls-cert", !security.identity.cert.empty(), "--tls-key",
                        !security.identity.key.empty()),
        both_or_neither("--etcd-cert", !security.etcd_identity.cert.empty(), "--etcd-key",
                        !security.etcd_identity.key.empty()),
        both_or_neither("--etcd-user", !etcd.user.empty(), "--etcd-password", !etcd.password.empty())}) {
    if (!check) return check;
  }
  if (is_node && security.identity.cert.empty() != security.authorities.empty()) {
    return fail(
        ErrorCode::invalid_request,
        "a node both listens and dials, so for TLS it needs all of --tls-cert, --tls-key and --tls-ca");
  }
  if (!security.identity.cert.empty()) {
    const Result<TlsContext> server = TlsContext::server(security.identity);
    if (!server) return fail(server.error());
    security.peers.listening_tls = *server;
  }
  if (!security.etcd_authorities.empty() || !security.etcd_identity.cert.empty()) {
    const Result<TlsContext> client = TlsContext::client(security.etcd_authorities, security.etcd_identity);
    if (!client) return fail(client.error());
    security.etcd.tls = *client;
  }
  if (security.authorities.empty()) return {};
  return TlsContext::client(security.authorities).map([&](const TlsContext& client) {
    security.peers.dialling_tls = client;
  });
}

Result<void> check_port(std::string_view flag, const Address& address, const Security& security, bool guarded,
                        std::string_view credential) {
  if (guarded || security.allow_anonymous || security.trusted_network || is_loopback(address)) return {};
  return fail(ErrorCode::invalid_request,
              "{} {} is open to other machines; give {}, or --allow-anonymous to let anyone in", flag,
              to_string(address), credential);
}

}  // namespace

Result<void> check_tokens(const std::vector<std::string>& full, const std::vector<std::string>& read) {
  const auto fits_a_header = [](const std::string& token) {
    return std::ranges::all_of(token, [](unsigned char letter) { return std::isgraph(letter) != 0; });
  };
  if (!std::ranges::all_of(full, fits_a_header) || !std::ranges::all_of(read, fits_a_header)) {
    return fail(ErrorCode::invalid_request, "--token and --read-token must be ASCII without spaces");
  }
  if (std::ranges::find_first_of(full, read) != full.end()) {
    return fail(ErrorCode::invalid_request, "--read-token is the same as --token, and so could write");
  }
  return {};
}

std::vector<Flag> security_flags(Security& security, ServerRole role) {
  const bool is_node = role == ServerRole::node;
  std::vector<Flag> flags;
  add_secret_flags(flags, "token",
                   is_node ? "A bearer token for /metrics" : "The bearer token for full access",
                   security.token, security.token_file);
  add_secret_flags(flags, "read-token", is_node ? "Another one" : "A bearer token that may only read",
                   security.read_token, security.read_token_file);
  flags.push_back(
      toggle("allow-anonymous",
             "Run without a token or secret, even beyond loopback or in a cluster that has had one",
             security.allow_anonymous));
  flags.push_back(allow_host_flag(security.allowed_hosts));
  flags.push_back(file_flag("tls-cert", "Accept only TLS, with this PEM certificate and its chain",
                            security.identity.cert));
  flags.push_back(file_flag("tls-key", "The certificate's private key", security.identity.key));
  if (role != ServerRole::serve) {
    flags.push_back(toggle("trusted-network",
                           "Listen beyond loopback without a token or secret, until the cluster has had one",
                           security.trusted_network));
    flags.push_back(
        file_flag("tls-ca", "Dial nodes over TLS, and trust these certificates", security.authorities));
    add_secret_flags(flags, "cluster-secret", "What all nodes and routers must prove to each other",
                     security.peers.secret, security.cluster_secret_file);
    EtcdAccess& etcd = security.etcd;
    flags.push_back(file_flag("etcd-ca", "What to trust for an https etcd; by default the system's",
                              security.etcd_authorities));
    flags.push_back(file_flag("etcd-cert", "A client certificate for etcd", security.etcd_identity.cert));
    flags.push_back(file_flag("etcd-key", "Its private key", security.etcd_identity.key));
    flags.push_back(option("etcd-user", "NAME", "Log in to etcd as this user", into(etcd.user, parse_label)));
    add_secret_flags(flags, "etcd-password", "That user's password", etcd.password,
                     security.etcd_password_file);
  }
  for (Flag& flag : flags) flag.heading = "Security";
  return flags;
}

Result<void> secure(FrontOptions& front) {
  if (Result<void> loaded = load_credentials(front.security, false); !loaded) return loaded;
  const Security& security = front.security;
  Result<void> http = check_port("--listen", front.listen, security, security.has_token(), "--token");
  if (!http || !front.resp_listen) return http;
  return check_port("--resp-listen", *front.resp_listen, security, security.has_token(), "--token");
}

// A node's HTTP port changes nothing and shows no name or key, so any credential counts as intent.
Result<void> secure(NodeOptions& node) {
  if (Result<void> loaded = load_credentials(node.security, true); !loaded) return loaded;
  const Security& security = node.security;
  const bool has_secret = !security.peers.secret.empty();
  Result<void> frames = check_port("--listen", node.listen, security, has_secret, "--cluster-secret");
  if (!frames || !node.http_listen) return frames;
  return check_port("--http-listen", *node.http_listen, security, has_secret || security.has_token(),
                    "--read-token or --cluster-secret");
}

}  // namespace bloomery
