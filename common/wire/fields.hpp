#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// The fields of a message in the protobuf wire format.
namespace bloomery::codec {

enum class WireType : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

struct Field {
  std::uint32_t number = 0;  // 0: there is none
  WireType type = WireType::varint;
  std::uint64_t integer = 0;
  std::string_view bytes;
};

void put_varint(std::string& out, std::uint32_t number, std::uint64_t value);
void put_fixed64(std::string& out, std::uint32_t number, std::uint64_t value);
void put_bytes(std::string& out, std::uint32_t number, std::string_view bytes);

// What is appended between these two is a nested message.
struct OpenMessage {
  std::size_t field = 0;
  std::size_t body = 0;
};
[[nodiscard]] OpenMessage open_message(std::string& out, std::uint32_t number);
void close_message(std::string& out, OpenMessage message, bool keep_if_empty);

// Takes any bytes. Fields must come in the order of their numbers, as every writer here puts them.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : rest_(message) { advance(); }

  [[nodiscard]] const Field& field() const { return field_; }
  void advance();

  // Skips the fields that are left, which a later version has added. False if any was malformed.
  [[nodiscard]] bool finish();

 private:
  std::string_view rest_;
  Field field_;
  bool good_ = true;
};

}  // namespace bloomery::codec
