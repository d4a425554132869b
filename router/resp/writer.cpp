#include "router/resp/writer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "common/base/count_bytes.hpp"

namespace bloomery::resp {

void Writer::line(char kind, std::string_view text) {
  bytes += kind;
  bytes.append(text).append("\r\n");
}

void Writer::status(std::string_view text) { line('+', text); }
void Writer::integer(std::int64_t value) { line(':', std::to_string(value)); }
void Writer::flag(bool value) { version == 3 ? line('#', value ? "t" : "f") : line(':', value ? "1" : "0"); }
void Writer::array(std::size_t elements) { line('*', std::to_string(elements)); }
void Writer::map(std::size_t pairs) { version == 3 ? line('%', std::to_string(pairs)) : array(2 * pairs); }
void Writer::null() { version == 3 ? line('_', "") : line('$', "-1"); }

void Writer::bulk(std::string_view text) {
  line('$', std::to_string(text.size()));
  bytes.append(text).append("\r\n");
}

void Writer::verbatim(std::string_view text) {
  constexpr std::string_view format = "txt:";
  if (version == 2) return bulk(text);
  line('=', std::to_string(format.size() + text.size()));
  bytes.append(format).append(text).append("\r\n");
}

// Answers are random, and a branch on them would be missed half the time. True and false differ in one byte.
std::size_t Writer::flags(std::span<const filter::Answer> answers) {
  static_assert(std::endian::native == std::endian::little);
  std::uint32_t no = 0;
  std::memcpy(&no, version == 3 ? "#f\r\n" : ":0\r\n", sizeof no);
  const auto to_yes = static_cast<std::uint16_t>((version == 3 ? 't' - 'f' : '1' - '0') * 0x100);

  const std::size_t start = bytes.size();
  bytes.resize(start + answers.size() * sizeof no);
  char* out = bytes.data() + start;
  const auto spell = [no, to_yes](filter::Answer answer) {
    return no + static_cast<std::uint16_t>(to_yes * static_cast<std::uint16_t>(answer));
  };
  std::span<const filter::Answer> rest = answers;
  // A fixed count, for the compiler to make vectors of.
  for (std::array<std::uint32_t, 16> some{}; rest.size() >= some.size(); rest = rest.subspan(some.size())) {
    for (std::size_t at = 0; at < some.size(); ++at) some[at] = spell(rest[at]);
    std::memcpy(std::exchange(out, out + sizeof some), some.data(), sizeof some);
  }
  for (const filter::Answer answer : rest) {
    const std::uint32_t flag = spell(answer);
    std::memcpy(std::exchange(out, out + sizeof flag), &flag, sizeof flag);
  }
  return count_bytes(answers, [](filter::Answer answer) { return answer == filter::Answer::yes; });
}

void Writer::error(std::string_view text) {
  std::string tame{text};
  std::ranges::replace_if(tame, [](unsigned char letter) { return letter < ' '; }, ' ');
  line('-', tame);
  outcome_ = Outcome::refused;
}

void Writer::error(const Error& failure) {
  if (failure.code == ErrorCode::forbidden) return error("NOPERM " + failure.message);
  const bool passing = failure.code == ErrorCode::unavailable || failure.code == ErrorCode::overloaded;
  const bool no_room = failure.code == ErrorCode::out_of_memory || failure.code == ErrorCode::out_of_disk ||
                       failure.code == ErrorCode::over_quota;
  const char* const lasting = no_room ? "OOM " : "ERR ";
  error((passing ? "TRYAGAIN " : lasting) + failure.message);
  if (passing || (no_room && failure.code != ErrorCode::over_quota)) outcome_ = Outcome::failed;
}

}  // namespace bloomery::resp
