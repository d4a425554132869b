#include <cstddef>
#include <cstdint>
#include <sstream>

#include "common/base/invariant.hpp"
#include "common/cluster/etcd/options.hpp"
#include "common/cluster/etcd/view_builder.hpp"

// The input is tried as each kind of reply, as URLs, and as lines of `KEY VALUE` in etcd.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace bloomery::etcd;
  const std::string input{reinterpret_cast<const char*>(data), size};
  static_cast<void>(parse_transaction_reply("/", input));
  static_cast<void>(parse_watch_line("/", input));
  static_cast<void>(parse_lease_reply(input));
  static_cast<void>(parse_alarm_reply(input));
  static_cast<void>(check_version_reply(input));
  INVARIANT(parse_login_reply(input).value_or("").find('\n') == std::string::npos);
  static_cast<void>(parse_urls({input}));

  Contents contents;
  ViewBuilder builder;
  std::istringstream lines{input};
  for (std::string key, value; lines >> key && std::getline(lines, value);) {
    contents.apply({.key = key, .value = value, .deleted = value.empty()});
    const bloomery::ClusterView view = builder.update(contents);
    INVARIANT(view.records.size() == (view.founded() ? view.shards : 0));
    INVARIANT(view.target.size() == view.records.size());
  }
  return 0;
}
