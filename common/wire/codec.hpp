#pragma once

#include <bit>
#include <boost/pfr/core.hpp>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "common/wire/fields.hpp"

// The encoding of frames and stored records, described in docs/formats.md. A member's or an alternative's
// position is its field number, so add them only at the end. A member that the bytes lack is zero or empty,
// whatever its initialiser.
namespace bloomery::codec {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie in memory");

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

template <class T>
concept Plain = std::is_arithmetic_v<T> || std::is_enum_v<T> || is_a<T, std::chrono::duration> ||
                is_a<T, std::chrono::time_point>;

// A number as it lies in memory, for the fixed parts of a format.
template <Plain T>
[[nodiscard]] std::string raw(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Empty unless `bytes` has just the size of a T.
template <class T>
[[nodiscard]] std::optional<T> from_raw(std::string_view bytes) {
  static_assert(std::has_unique_object_representations_v<T>);
  if (bytes.size() != sizeof(T)) return std::nullopt;
  T value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

// The bytes, after their 32-bit length.
[[nodiscard]] inline std::string with_length(std::string_view bytes) {
  return raw(static_cast<std::uint32_t>(bytes.size())).append(bytes);
}

namespace detail {

// One field of raw bytes.
template <class T>
concept Run = (is_a<T, std::vector> || std::is_same_v<T, std::string>) && Plain<typename T::value_type>;

// A nested message that is kept as its bytes.
template <class T>
concept Encoded = requires(const T& value) { T{std::string{value.encoded()}}; };

// One field for each item, and none if it is empty.
template <class T>
concept Repeated = !Run<T> && (is_a<T, std::vector> || is_a<T, std::map> || is_a<T, std::optional>);

template <class T>
constexpr WireType wire_type = !Plain<T>                   ? WireType::bytes
                               : std::is_same_v<T, double> ? WireType::fixed64
                                                           : WireType::varint;

template <Plain T>
std::uint64_t to_integer(T value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return static_cast<std::uint64_t>(value);
  } else {
    return std::bit_cast<std::uint64_t>(value);
  }
}

// False if it is out of T's range.
template <Plain T>
bool from_integer(std::uint64_t integer, T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    value = static_cast<T>(integer);
  } else {
    value = std::bit_cast<T>(integer);
  }
  return to_integer(value) == integer;
}

template <class T>
void put_message(std::string& out, const T& value);

template <class T>
void put_value(std::string& out, std::uint32_t number, const T& value, bool even_if_empty) {
  if constexpr (Plain<T>) {
    const std::uint64_t integer = to_integer(value);
    if (integer == 0 && !even_if_empty) return;
    (wire_type<T> == WireType::varint ? put_varint : put_fixed64)(out, number, integer);
  } else if constexpr (Run<T>) {
    if (value.empty() && !even_if_empty) return;
    put_bytes(out, number, {reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]});
  } else if constexpr (Encoded<T>) {
    if (!value.encoded().empty() || even_if_empty) put_bytes(out, number, value.encoded());
  } else if constexpr (is_a<T, std::shared_ptr>) {
    put_value(out, number, *value, even_if_empty);
  } else {
    const OpenMessage message = open_message(out, number);
    put_message(out, value);
    close_message(out, message, even_if_empty);
  }
}

template <class T>
void put_member(std::string& out, std::uint32_t number, const T& value) {
  if constexpr (is_a<T, std::optional>) {
    if (value) put_value(out, number, *value, true);
  } else if constexpr (Repeated<T>) {
    for (const auto& item : value) put_value(out, number, item, true);
  } else if constexpr (is_a<T, std::shared_ptr>) {
    put_member(out, number, *value);
  } else {
    put_value(out, number, value, false);
  }
}

template <class T>
void put_message(std::string& out, const T& value) {
  if constexpr (Plain<T> || Run<T> || Repeated<T>) {
    put_member(out, 1, value);
  } else if constexpr (is_a<T, std::shared_ptr>) {
    put_message(out, *value);
  } else if constexpr (is_a<T, std::pair>) {
    put_member(out, 1, value.first);
    put_member(out, 2, value.second);
  } else if constexpr (is_a<T, std::variant>) {
    const auto number = static_cast<std::uint32_t>(value.index() + 1);
    std::visit([&](const auto& held) { put_value(out, number, held, true); }, value);
  } else if constexpr (!std::is_empty_v<T>) {
    std::uint32_t number = 0;
    boost::pfr::for_each_field(value, [&](const auto& member) { put_member(out, ++number, member); });
  }
}

template <class T>
bool get_message(std::string_view bytes, T& value);

template <class T>
auto& make_held(std::shared_ptr<T>& pointer) {
  auto held = std::make_shared<std::remove_const_t<T>>();
  pointer = held;
  return *held;
}

// An absent field is a default Field.
template <class T>
bool get_value(const Field& field, T& value) {
  if constexpr (is_a<T, std::shared_ptr>) {
    return get_value(field, make_held(value));
  } else if (field.number != 0 && field.type != wire_type<T>) {
    return false;
  } else if constexpr (Plain<T>) {
    return from_integer(field.integer, value);
  } else if constexpr (Run<T>) {
    if (field.bytes.size() % sizeof value[0] != 0) return false;
    value.resize(field.bytes.size() / sizeof value[0]);
    if (!value.empty()) std::memcpy(value.data(), field.bytes.data(), field.bytes.size());
    return true;
  } else if constexpr (Encoded<T>) {
    value = T{std::string{field.bytes}};
    return true;
  } else {
    return get_message(field.bytes, value);
  }
}

template <class T>
bool get_item(const Field& field, T& items) {
  if constexpr (is_a<T, std::optional>) {
    items = typename T::value_type{};
    return get_value(field, *items);
  } else if constexpr (is_a<T, std::map>) {
    std::pair<typename T::key_type, typename T::mapped_type> item{};
    return get_value(field, item) && items.insert(std::move(item)).second;
  } else {
    return get_value(field, items.emplace_back());
  }
}

template <class T>
bool get_member(FieldReader& fields, std::uint32_t number, T& value) {
  if constexpr (Repeated<T>) {
    value = T{};
    for (; fields.field().number == number; fields.advance()) {
      if (!get_item(fields.field(), value)) return false;
    }
    return true;
  } else if constexpr (is_a<T, std::shared_ptr>) {
    return get_member(fields, number, make_held(value));
  } else {
    if (fields.field().number != number) return get_value(Field{}, value);
    const bool good = get_value(fields.field(), value);
    fields.advance();
    return good && fields.field().number != number;
  }
}

// False for an alternative that a later version has added.
template <class T, std::size_t... Index>
bool get_alternative(const Field& field, T& value, std::index_sequence<Index...> /*all*/) {
  const std::size_t index = field.number == 0 ? 0 : field.number - 1;
  return ((index == Index && get_value(field, value.template emplace<Index>())) || ...);
}

template <class T>
bool get_message(std::string_view bytes, T& value) {
  FieldReader fields{bytes};
  bool good = true;
  if constexpr (Plain<T> || Run<T> || Repeated<T>) {
    good = get_member(fields, 1, value);
  } else if constexpr (is_a<T, std::shared_ptr>) {
    good = get_message(bytes, make_held(value));
  } else if constexpr (is_a<T, std::pair>) {
    good = get_member(fields, 1, value.first) && get_member(fields, 2, value.second);
  } else if constexpr (is_a<T, std::variant>) {
    good = get_alternative(fields.field(), value, std::make_index_sequence<std::variant_size_v<T>>{});
    fields.advance();
    good = good && fields.field().number == 0;
  } else if constexpr (!std::is_empty_v<T>) {
    std::uint32_t number = 0;
    boost::pfr::for_each_field(value,
                               [&](auto& member) { good = good && get_member(fields, ++number, member); });
  }
  return good && fields.finish();
}

}  // namespace detail

// A value that is no struct, pair or variant is field 1 of its message.
template <class T>
void append(std::string& out, const T& value) {
  static_assert(!Plain<T>, "a number has no fixed size here; use raw()");
  detail::put_message(out, value);
}

// What is appended by this alone is the encoding of a vector or a map of those items.
template <class T>
void append_item(std::string& out, const T& item) {
  detail::put_value(out, 1, item, true);
}

template <class T>
[[nodiscard]] std::string encode(const T& value, std::size_t expected_bytes = 0) {
  std::string out;
  out.reserve(expected_bytes);
  append(out, value);
  return out;
}

// Takes any bytes, and allocates only in proportion to them.
template <class T>
[[nodiscard]] std::optional<T> decode(std::string_view bytes) {
  static_assert(!Plain<T>, "a number has no fixed size here; use from_raw()");
  T value{};
  if (!detail::get_message(bytes, value)) return std::nullopt;
  return value;
}

}  // namespace bloomery::codec
