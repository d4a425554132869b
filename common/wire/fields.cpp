#include "common/wire/fields.hpp"

#include <array>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace bloomery::codec {

void put_varint(std::string& out, std::uint32_t number, std::uint64_t value) {
  protozero::pbf_writer{out}.add_uint64(number, value);
}

void put_fixed64(std::string& out, std::uint32_t number, std::uint64_t value) {
  protozero::pbf_writer{out}.add_fixed64(number, value);
}

void put_bytes(std::string& out, std::uint32_t number, std::string_view bytes) {
  protozero::pbf_writer{out}.add_bytes(number, bytes.data(), bytes.size());
}

// protozero's own nesting drops an empty message, and moves every body. Here only a long one moves.
OpenMessage open_message(std::string& out, std::uint32_t number) {
  const std::size_t field = out.size();
  put_bytes(out, number, "");
  return {field, out.size()};
}

void close_message(std::string& out, OpenMessage message, bool keep_if_empty) {
  const std::size_t size = out.size() - message.body;
  if (size == 0 && !keep_if_empty) return out.resize(message.field);
  std::array<char, protozero::max_varint_length> length{};
  const int bytes = protozero::add_varint_to_buffer(length.data(), size);
  if (bytes == 1) {
    out[message.body - 1] = length[0];
  } else {
    out.replace(message.body - 1, 1, length.data(), static_cast<std::size_t>(bytes));
  }
}

void FieldReader::advance() {
  const std::uint32_t previous = field_.number;
  field_ = {};
  if (rest_.empty()) return;
  try {
    protozero::pbf_reader reader{rest_.data(), rest_.size()};
    reader.next();
    Field next{reader.tag(), static_cast<WireType>(reader.wire_type())};
    if (next.type == WireType::varint) {
      next.integer = reader.get_uint64();
    } else if (next.type == WireType::fixed64) {
      next.integer = reader.get_fixed64();
    } else if (next.type == WireType::fixed32) {
      next.integer = reader.get_fixed32();
    } else {
      const protozero::data_view bytes = reader.get_view();
      next.bytes = {bytes.data(), bytes.size()};
    }
    rest_.remove_prefix(rest_.size() - reader.length());
    good_ = next.number >= previous;
    if (good_) field_ = next;
  } catch (const protozero::exception&) {
    good_ = false;
  }
}

bool FieldReader::finish() {
  while (field_.number != 0) advance();
  return good_;
}

}  // namespace bloomery::codec
