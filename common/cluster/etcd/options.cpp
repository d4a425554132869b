#include "common/cluster/etcd/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <boost/url/parse.hpp>
#include <sstream>

#include "common/base/limits.hpp"

namespace bloomery::etcd {
namespace {

constexpr std::uint16_t default_port = 2379;

Result<Address> parse_url(const std::string& text) {
  const std::string whole = text.find("://") == std::string::npos ? "http://" + text : text;
  const auto url = boost::urls::parse_uri(whole);
  if (text.find('@') != std::string::npos) {
    return fail(ErrorCode::invalid_request, "--etcd: a user and password in the URL are not supported");
  }
  if (url && url->scheme_id() == boost::urls::scheme::https) {
    return fail(ErrorCode::invalid_request, "--etcd: {:?} asks for TLS, which is not supported", text);
  }
  if (!url || url->scheme_id() != boost::urls::scheme::http || url->encoded_host().empty() ||
      url->encoded_path().size() > 1 || url->has_query() || url->has_fragment() ||
      (url->has_port() && url->port_number() == 0)) {
    return fail(ErrorCode::invalid_request, "--etcd: {:?} is not of the form http://HOST:PORT", text);
  }
  return Address{url->host_address(), url->has_port() ? url->port_number() : default_port};
}

}  // namespace

Result<std::vector<Address>> parse_urls(const std::vector<std::string>& urls) {
  std::vector<Address> endpoints;
  for (const std::string& list : urls) {
    std::istringstream items{list};
    for (std::string item; std::getline(items, item, ',');) {
      boost::algorithm::trim(item);
      if (item.empty()) continue;
      Result<Address> endpoint = parse_url(item);
      if (!endpoint) return fail(endpoint.error());
      endpoints.push_back(std::move(*endpoint));
    }
  }
  if (endpoints.empty()) return fail(ErrorCode::invalid_request, "--etcd needs a URL, like http://HOST:2379");
  return endpoints;
}

Result<std::string> key_prefix(const std::string& cluster) {
  const auto allowed = boost::algorithm::is_alnum() || boost::algorithm::is_any_of("._-");
  if (cluster.empty() || cluster.size() > limits::name_bytes || !std::ranges::all_of(cluster, allowed)) {
    return fail(ErrorCode::invalid_request, "--cluster must be 1 to {} letters, digits, '.', '_' or '-'",
                limits::name_bytes);
  }
  return "/bloomery/" + cluster + "/";
}

}  // namespace bloomery::etcd
