#include "common/wire/v1/translate.hpp"

#include <cstring>

#include "common/wire/fields.hpp"
#include "common/wire/v1/shape.hpp"

namespace bloomery::v1 {
namespace {

using codec::Field;
using codec::FieldReader;

constexpr std::size_t count_bytes = 4;

bool is_message(const Shape& shape) {
  return shape.kind == Shape::Kind::record || shape.kind == Shape::Kind::variant;
}

bool is_repeated(const Shape& shape) {
  return shape.kind == Shape::Kind::list || shape.kind == Shape::Kind::optional;
}

class Upgrader {
 public:
  Upgrader(std::string_view bytes, std::string& out) : rest_(bytes), out_(out) {}

  bool whole(const Shape& shape) {
    message(shape);
    return good_ && rest_.empty();
  }

 private:
  void message(const Shape& shape) {
    if (!is_message(shape)) return member(shape, 1);
    if (shape.kind == Shape::Kind::variant) {
      const auto index = static_cast<std::uint32_t>(integer(1));
      good_ = good_ && index < shape.parts.size();
      if (good_) value(shape.parts[index], index + 1, true);
      return;
    }
    std::uint32_t number = 0;
    for (const Shape& part : shape.parts) member(part, ++number);
  }

  void member(const Shape& shape, std::uint32_t number) {
    if (!is_repeated(shape)) return value(shape, number, false);
    std::uint64_t left = shape.kind == Shape::Kind::list ? integer(count_bytes) : boolean();
    for (; left > 0 && good_; --left) value(shape.parts.front(), number, true);
  }

  void value(const Shape& shape, std::uint32_t number, bool even_if_empty) {
    if (shape.kind == Shape::Kind::run) {
      const std::string_view bytes = take(integer(count_bytes) * shape.width);
      if (even_if_empty || !bytes.empty()) codec::put_bytes(out_, number, bytes);
    } else if (shape.width > 0) {
      const std::uint64_t bits = shape.kind == Shape::Kind::boolean ? boolean() : integer(shape.width);
      if (bits == 0 && !even_if_empty) return;
      (shape.kind == Shape::Kind::real ? codec::put_fixed64 : codec::put_varint)(out_, number, bits);
    } else {
      const codec::OpenMessage nested = codec::open_message(out_, number);
      if (shape.kind == Shape::Kind::embedded) {
        good_ = Upgrader{take(integer(count_bytes)), out_}.whole(shape.parts.front()) && good_;
      } else {
        message(shape);
      }
      codec::close_message(out_, nested, even_if_empty);
    }
  }

  std::uint64_t boolean() {
    const std::uint64_t byte = integer(1);
    good_ = good_ && byte <= 1;
    return byte;
  }

  std::uint64_t integer(std::size_t width) {
    std::uint64_t bits = 0;
    take(width).copy(reinterpret_cast<char*>(&bits), width);
    return bits;
  }

  std::string_view take(std::uint64_t size) {
    good_ = good_ && size <= rest_.size();
    const std::string_view taken = rest_.substr(0, good_ ? size : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
  std::string& out_;
  bool good_ = true;
};

// Only for bytes that the codec has written.
class Downgrader {
 public:
  explicit Downgrader(std::string& out) : out_(out) {}

  bool message(const Shape& shape, std::string_view bytes, bool exact) {
    exact = exact || shape.exact;
    FieldReader fields{bytes};
    if (shape.kind == Shape::Kind::variant) {
      const std::size_t index = fields.field().number - 1;
      integer(index, 1);
      return index < shape.parts.size() && value(shape.parts[index], fields.field(), exact);
    }
    if (!is_message(shape)) return member(shape, fields, 1, exact);
    std::uint32_t number = 0;
    for (const Shape& part : shape.parts) {
      if (!member(part, fields, ++number, exact)) return false;
    }
    return !exact || fields.field().number == 0;
  }

 private:
  bool member(const Shape& shape, FieldReader& fields, std::uint32_t number, bool exact) {
    if (!is_repeated(shape)) {
      if (fields.field().number != number) return value(shape, {}, exact);
      const Field field = fields.field();
      fields.advance();
      return value(shape, field, exact);
    }
    const std::size_t width = shape.kind == Shape::Kind::list ? count_bytes : 1;
    const std::size_t count_at = out_.size();
    integer(0, width);
    std::uint64_t count = 0;
    for (; fields.field().number == number; fields.advance(), ++count) {
      if (!value(shape.parts.front(), fields.field(), exact)) return false;
    }
    std::memcpy(&out_[count_at], &count, width);
    return true;
  }

  bool value(const Shape& shape, const Field& field, bool exact) {
    if (shape.kind == Shape::Kind::run) {
      integer(field.bytes.size() / shape.width, count_bytes);
      out_ += field.bytes;
    } else if (shape.width > 0) {
      integer(field.integer, shape.width);
    } else if (shape.kind == Shape::Kind::embedded) {
      std::string held;
      if (!Downgrader{held}.message(shape.parts.front(), field.bytes, exact)) return false;
      integer(held.size(), count_bytes);
      out_ += held;
    } else {
      return message(shape, field.bytes, exact);
    }
    return true;
  }

  void integer(std::uint64_t bits, std::size_t width) {
    out_.append(reinterpret_cast<const char*>(&bits), width);
  }

  std::string& out_;
};

}  // namespace

std::optional<std::string> upgrade(Layout layout, std::string_view bytes) {
  std::string out;
  out.reserve(bytes.size());
  if (!Upgrader{bytes, out}.whole(shape_of(layout))) return std::nullopt;
  return out;
}

std::optional<std::string> downgrade(Layout layout, std::string_view bytes) {
  std::string out;
  out.reserve(bytes.size());
  if (!Downgrader{out}.message(shape_of(layout), bytes, false)) return std::nullopt;
  return out;
}

}  // namespace bloomery::v1
