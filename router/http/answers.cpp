#include "router/http/answers.hpp"

#include <array>
#include <cstring>

namespace bloomery::api {
namespace {

// Copied whole and then stepped over by its length: answers are random, and a branch on them would be missed
// half the time.
struct Spelling {
  std::array<char, 7> text;
  unsigned char length;
};

// By the number of the Answer.
constexpr std::array spellings{Spelling{{"false,"}, 6}, Spelling{{"true,"}, 5}, Spelling{{"null,"}, 5}};
constexpr std::size_t longest_spelling = 6;

}  // namespace

void end_with_answers(std::string& body, std::string_view name, std::span<const filter::Answer> answers,
                      bool single) {
  body.append("\"").append(name).append(single ? "\":" : "\":[");
  const std::size_t start = body.size();
  body.resize(start + answers.size() * longest_spelling + sizeof(Spelling));

  char* out = body.data() + start;
  for (const filter::Answer answer : answers) {
    const Spelling& spelling = spellings[static_cast<std::size_t>(answer)];
    std::memcpy(out, &spelling, sizeof spelling);
    out += spelling.length;
  }
  const std::size_t last_comma = answers.empty() ? 0 : 1;
  body.resize(static_cast<std::size_t>(out - body.data()) - last_comma);
  body.append(single ? "}" : "]}");
}

}  // namespace bloomery::api
