#pragma once

#include <string_view>
#include <type_traits>
#include <utility>

#include "router/access/access.hpp"
#include "router/service/keys/gathered_answers.hpp"

namespace bloomery {

// What the router needs of an operation's file in common/protocol/ops, as a value for the fronts' tables.
struct KeyOperationInfo {
  std::string_view name;
  std::string_view answer_field;
  request::Traits traits;
  filter::Capability capability;
  Request (*make_request)(KeyBatch&&);
  ForEachKeyReply<std::type_identity> reply;
  bool adds;

  [[nodiscard]] constexpr Rights needs() const { return traits.is_write() ? Rights::write : Rights::check; }
};

template <KeyOperation Op>
inline constexpr KeyOperationInfo key_operation{
    Op::name,
    Op::answer_field,
    Op::traits,
    Op::capability,
    [](KeyBatch&& keys) -> Request { return Op{std::move(keys)}; },
    std::type_identity<typename Op::Reply>{},
    std::is_same_v<Op, request::Add>};

// As an add, but a key that is present gains no count. A kind that counts shorter hashes refuses it.
inline constexpr KeyOperationInfo add_absent_keys = [] {
  KeyOperationInfo info = key_operation<request::Add>;
  info.make_request = [](KeyBatch&& keys) -> Request {
    keys.lease.id = only_absent_keys;
    return request::Add{std::move(keys)};
  };
  return info;
}();

}  // namespace bloomery
