#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/error.hpp"
#include "common/filter/core/answer.hpp"

namespace bloomery::resp {

// How a command ended. `failed` is the server's fault, and `refused` the client's.
enum class Outcome : std::uint8_t { ok, refused, failed };

// Appends replies to `bytes`, in the version of the protocol that the client chose.
class Writer {
 public:
  std::string bytes;
  int version = 2;

  void status(std::string_view text);  // never a user's
  void integer(std::int64_t value);
  void flag(bool value);
  void bulk(std::string_view text);
  void verbatim(std::string_view text);
  void null();

  // The elements follow.
  void array(std::size_t elements);
  void map(std::size_t pairs);

  // One for each answer, none of them unsettled. Returns how many were true.
  std::size_t flags(std::span<const filter::Answer> answers);

  // Control characters become spaces, so that a word which it quotes cannot end the line.
  void error(std::string_view text);
  void error(const Error& failure);

  // Of the replies since the last call.
  [[nodiscard]] Outcome take_outcome() { return std::exchange(outcome_, Outcome::ok); }

 private:
  void line(char kind, std::string_view text);

  Outcome outcome_ = Outcome::ok;
};

}  // namespace bloomery::resp
