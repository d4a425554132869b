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

// The binary encoding of frames and stored records, described in docs/formats.md. A struct is its
// members in order and a variant is numbered by position, so reordering either changes a format.
namespace bloomery::codec {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie in memory");

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

template <class T>
concept Plain = (std::is_arithmetic_v<T> || std::is_enum_v<T> || is_a<T, std::chrono::duration> ||
                 is_a<T, std::chrono::time_point>) &&
                !std::is_same_v<T, bool>;

template <class T>
concept Sequence = is_a<T, std::vector> || std::is_same_v<T, std::string>;

template <class T>
void append(std::string& out, const T& value) {
  if constexpr (Plain<T> || std::is_same_v<T, bool>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (Sequence<T> || is_a<T, std::map>) {
    using Item = typename T::value_type;
    append(out, static_cast<std::uint32_t>(value.size()));
    if constexpr (Plain<Item>) {
      if (!value.empty())
        out.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(Item));
    } else {
      for (const Item& item : value) append(out, item);
    }
  } else if constexpr (is_a<T, std::pair>) {
    append(out, value.first);
    append(out, value.second);
  } else if constexpr (is_a<T, std::optional>) {
    append(out, value.has_value());
    if (value) append(out, *value);
  } else if constexpr (is_a<T, std::shared_ptr>) {
    append(out, *value);
  } else if constexpr (is_a<T, std::variant>) {
    append(out, static_cast<std::uint8_t>(value.index()));
    std::visit([&](const auto& held) { append(out, held); }, value);
  } else if constexpr (!std::is_empty_v<T>) {
    boost::pfr::for_each_field(value, [&](const auto& member) { append(out, member); });
  }
}

// Takes any bytes, and allocates only in proportion to those that it has read.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool read_all() const { return good_ && rest_.empty(); }

  template <class T>
  void read(T& value) {
    if constexpr (Plain<T>) {
      copy(&value, sizeof value);
    } else if constexpr (std::is_same_v<T, bool>) {
      const auto byte = take<std::uint8_t>();
      good_ = good_ && byte <= 1;
      value = byte == 1;
    } else if constexpr (Sequence<T>) {
      read_sequence(value);
    } else if constexpr (is_a<T, std::map>) {
      for (auto left = take<std::uint32_t>(); left > 0 && good_; --left) {
        read(value[take<typename T::key_type>()]);
      }
    } else if constexpr (is_a<T, std::optional>) {
      if (take<bool>()) value = take<typename T::value_type>();
    } else if constexpr (is_a<T, std::shared_ptr>) {
      using Held = std::remove_const_t<typename T::element_type>;
      value = std::make_shared<Held>(take<Held>());
    } else if constexpr (is_a<T, std::variant>) {
      read_alternative<0>(value, take<std::uint8_t>());
    } else if constexpr (!std::is_empty_v<T>) {
      boost::pfr::for_each_field(value, [this](auto& member) { this->read(member); });
    }
  }

 private:
  template <class T>
  T take() {
    T value{};
    read(value);
    return value;
  }

  template <class T>
  void read_sequence(T& items) {
    using Item = typename T::value_type;
    const std::size_t count = take<std::uint32_t>();
    if constexpr (Plain<Item>) {
      good_ = good_ && count * sizeof(Item) <= rest_.size();
      if (!good_ || count == 0) return;
      items.resize(count);
      copy(items.data(), count * sizeof(Item));
    } else {
      while (good_ && items.size() < count) read(items.emplace_back());
    }
  }

  template <std::size_t Index, class T>
  void read_alternative(T& value, std::size_t index) {
    if constexpr (Index == std::variant_size_v<T>) {
      good_ = false;
    } else if (index == Index) {
      value = take<std::variant_alternative_t<Index, T>>();
    } else {
      read_alternative<Index + 1>(value, index);
    }
  }

  void copy(void* to, std::size_t bytes) {
    good_ = good_ && bytes <= rest_.size();
    if (!good_) return;
    std::memcpy(to, rest_.data(), bytes);
    rest_.remove_prefix(bytes);
  }

  std::string_view rest_;
  bool good_ = true;
};

template <class T>
[[nodiscard]] std::string encode(const T& value) {
  std::string out;
  append(out, value);
  return out;
}

// Empty unless `bytes` is exactly one T.
template <class T>
[[nodiscard]] std::optional<T> decode(std::string_view bytes) {
  Reader reader{bytes};
  T value{};
  reader.read(value);
  if (!reader.read_all()) return std::nullopt;
  return value;
}

}  // namespace bloomery::codec
