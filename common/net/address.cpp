#include "common/net/address.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <boost/asio/ip/address.hpp>
#include <cctype>
#include <charconv>

#include "common/base/quote.hpp"

namespace bloomery {
namespace {

bool is_name(std::string_view host) {
  return !host.empty() && std::ranges::all_of(host, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '.' || letter == '_';
  });
}

bool is_ipv6(const std::string& host) {
  boost::system::error_code error;
  boost::asio::ip::make_address_v6(host, error);
  const std::size_t percent = host.find('%');
  return !error && host.find('\0') == std::string::npos &&
         (percent == std::string::npos || is_name(std::string_view{host}.substr(percent + 1)));
}

}  // namespace

Result<Address> parse_address(std::string_view text) {
  const auto refuse = [text](std::string_view advice) {
    return fail(ErrorCode::invalid_request, "{} is not HOST:PORT; {}", quote(text), advice);
  };
  if (text.find("://") != std::string_view::npos) return refuse("leave out the scheme");
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) return refuse("write it like 127.0.0.1:7600");

  Address address{.host = std::string{text.substr(0, colon)}};
  const std::string_view port = text.substr(colon + 1);
  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  if (error != std::errc{} || end != port.end()) return refuse("a port is a number from 0 to 65535");

  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
    if (!is_ipv6(address.host)) return refuse("brackets are for an IPv6 address");
  } else if (address.host.find(':') != std::string::npos) {
    return refuse("put an IPv6 address in brackets, like [::1]:7600");
  } else if (!is_name(address.host)) {
    return refuse("a host is a name or an IP address, such as 127.0.0.1, or 0.0.0.0 for every interface");
  }
  return address;
}

std::string to_string(const Address& address) {
  if (address.host.find(':') != std::string::npos) return fmt::format("[{}]:{}", address.host, address.port);
  return fmt::format("{}:{}", address.host, address.port);
}

bool is_wildcard(const Address& address) {
  boost::system::error_code error;
  const auto ip = boost::asio::ip::make_address(address.host, error);
  return !error && ip.is_unspecified();
}

bool is_loopback(const Address& address) {
  boost::system::error_code error;
  const auto ip = boost::asio::ip::make_address(address.host, error);
  return error ? strcasecmp(address.host.c_str(), "localhost") == 0 : ip.is_loopback();
}

}  // namespace bloomery
