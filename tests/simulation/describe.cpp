#include "tests/simulation/describe.hpp"

#include <boost/core/demangle.hpp>
#include <typeinfo>

#include "common/wire/codec.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::sim {
namespace {

using codec::is_a;

std::string short_name(const std::type_info& type) {
  const std::string name = boost::core::demangle(type.name());
  return name.substr(name.rfind(':') + 1);
}

// Random ids keep only their last digits.
std::string number(std::uint64_t value) {
  return value >> 48U == 0 ? std::to_string(value) : fmt::format("#{:04x}", value & 0xffffU);
}

template <class T>
std::string text(const T& value) {
  std::string parts;
  const auto add = [&parts](const auto& part) { parts += (parts.empty() ? "" : " ") + text(part); };
  if constexpr (std::is_same_v<T, std::string>) {
    return '"' + value + '"';
  } else if constexpr (std::is_same_v<T, node::Record> || std::is_same_v<T, node::KeyRange> ||
                       std::is_same_v<T, filter::Page> || std::is_pointer_v<T>) {
    return ".";
  } else if constexpr (std::is_same_v<T, node::Payload>) {
    const Command* command = node::decode(value);
    return command != nullptr ? text(*command) : "?";
  } else if constexpr (is_a<T, std::chrono::duration>) {
    return fmt::format("{}ms", value / 1ms);
  } else if constexpr (is_a<T, std::chrono::time_point>) {
    return text(value.time_since_epoch());
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    return number(static_cast<std::uint64_t>(value));
  } else if constexpr (is_a<T, std::optional> || is_a<T, std::shared_ptr>) {
    return value ? text(*value) : "-";
  } else if constexpr (is_a<T, std::variant>) {
    return std::visit([](const auto& held) { return short_name(typeid(held)) + text(held); }, value);
  } else if constexpr (is_a<T, std::pair>) {
    return text(value.first) + '=' + text(value.second);
  } else if constexpr (is_a<T, std::vector> || is_a<T, std::map>) {
    for (const auto& item : value) add(item);
    return '[' + parts + ']';
  } else {
    if constexpr (!std::is_empty_v<T>) boost::pfr::for_each_field(value, add);
    return '{' + parts + '}';
  }
}

}  // namespace

std::string describe(const node::NodeFrame& frame) { return text(frame); }
std::string describe_frame(std::string_view bytes) { return text(node::decode_frame(bytes)); }
std::string describe(const node::DiskJob& job) { return text(job); }
std::string describe(const ShardRecord& record) { return text(record); }
std::string describe(const response::Report& report) { return text(report); }

}  // namespace bloomery::sim
