#include "common/cluster/etcd/options.hpp"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim.hpp>
#include <sstream>

#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/net/client/url.hpp"

namespace bloomery::etcd {

Result<Endpoints> parse_urls(const std::vector<std::string>& urls) {
  Endpoints endpoints;
  for (const std::string& list : urls) {
    std::istringstream items{list};
    for (std::string item; std::getline(items, item, ',');) {
      boost::algorithm::trim(item);
      if (item.empty()) continue;
      if (item.find('@') != std::string::npos) {
        return fail(ErrorCode::invalid_request,
                    "--etcd: give the user and password as --etcd-user and --etcd-password, not in the URL");
      }
      const std::optional<ServerUrl> url = parse_server_url(item, {{"http", 2379}, {"https", 2379}});
      if (!url) {
        return fail(ErrorCode::invalid_request,
                    "--etcd: {} is not of the form http://HOST:PORT or https://HOST:PORT", quote(item));
      }
      const bool https = url->scheme == "https";
      if (!endpoints.addresses.empty() && https != endpoints.https) {
        return fail(ErrorCode::invalid_request, "--etcd: use https:// for all of the URLs or for none");
      }
      endpoints.https = https;
      endpoints.addresses.push_back(url->address);
    }
  }
  if (endpoints.addresses.empty())
    return fail(ErrorCode::invalid_request, "--etcd needs a URL, like http://HOST:2379");
  return endpoints;
}

Result<TlsContext> tls_towards(const Endpoints& endpoints, const EtcdAccess& access) {
  if (endpoints.https) return access.tls ? Result<TlsContext>{access.tls} : TlsContext::client({});
  if (!access.tls) return TlsContext{};
  return fail(ErrorCode::invalid_request,
              "--etcd-ca and --etcd-cert are for TLS; write --etcd with https://");
}

Result<std::string> key_prefix(const std::string& cluster) {
  const auto allowed = boost::algorithm::is_alnum() || boost::algorithm::is_any_of("._-");
  if (cluster.empty() || cluster.size() > limits::name_bytes || !std::ranges::all_of(cluster, allowed)) {
    return fail(ErrorCode::invalid_request, "--cluster must be 1 to {} letters, digits, '.', '_' or '-'",
                limits::name_bytes);
  }
  return "/bloomery/" + cluster + "/";
}

std::vector<std::uint32_t> secret_hints(const Secret& secret) {
  if (secret.empty()) return {0};
  std::vector<std::uint32_t> hints;
  for (const std::string& value : secret.values()) {
    const std::string text = fmt::format("bloomery secret hint {}", value);
    std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
    SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data());
    hints.push_back(1U + hash[0] * 256U + hash[1]);
  }
  return hints;
}

}  // namespace bloomery::etcd
