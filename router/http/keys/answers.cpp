#include "router/http/keys/answers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "common/base/count_bytes.hpp"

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
constexpr std::size_t longest_number = std::string_view{"4294967295,"}.size();

// The same for four answers, each no or yes, by their bits.
struct FourSpellings {
  std::array<char, 31> text;
  unsigned char length;
};

constexpr std::array<FourSpellings, 16> fours = [] {
  std::array<FourSpellings, 16> all{};
  for (std::size_t bits = 0; bits < all.size(); ++bits) {
    for (std::size_t place = 0; place < 4; ++place) {
      const Spelling& one = spellings[(bits >> place) & 1U];
      for (std::size_t at = 0; at < one.length; ++at) all[bits].text[all[bits].length++] = one.text[at];
    }
  }
  return all;
}();

struct ClaimSpelling {
  std::array<char, 15> text;
  unsigned char length;
};

// By the number of the ClaimAnswer.
constexpr std::array claim_spellings{ClaimSpelling{{R"("seen",)"}, 7}, ClaimSpelling{{R"("granted",)"}, 10},
                                     ClaimSpelling{{R"("held",)"}, 7}, ClaimSpelling{{"null,"}, 5}};
constexpr std::size_t longest_claim = 10;

// Each writes a comma after every answer, and returns the end. It may write a FourSpellings beyond that.
char* spell(std::span<const filter::Answer> rest, char* out) {
  for (std::uint32_t four = 0; rest.size() >= sizeof four; rest = rest.subspan(sizeof four)) {
    std::memcpy(&four, rest.data(), sizeof four);
    if ((four & ~0x01010101U) != 0) break;
    // The product gathers the low bit of each byte in its top byte.
    const FourSpellings& spelling = fours[(four * 0x01020408U) >> 24U];
    std::memcpy(out, &spelling, sizeof spelling);
    out += spelling.length;
  }
  for (const filter::Answer answer : rest) {
    const Spelling& spelling = spellings[static_cast<std::size_t>(answer)];
    std::memcpy(out, &spelling, sizeof spelling);
    out += spelling.length;
  }
  return out;
}

char* spell(std::span<const std::uint32_t> numbers, char* out) {
  for (const std::uint32_t number : numbers) {
    out = std::to_chars(out, out + longest_number, number).ptr;
    *out++ = ',';
  }
  return out;
}

char* spell(std::span<const ClaimAnswer> answers, char* out) {
  for (const ClaimAnswer answer : answers) {
    const ClaimSpelling& spelling =
        claim_spellings[static_cast<std::size_t>(std::min(answer, ClaimAnswer::unsettled))];
    std::memcpy(out, &spelling, sizeof spelling);
    out += spelling.length;
  }
  return out;
}

void end_with(std::string& body, std::string_view name, auto answers, std::size_t longest, bool single) {
  body.append("\"").append(name).append(single ? "\":" : "\":[");
  const std::size_t start = body.size();
  body.resize(start + answers.size() * longest + sizeof(FourSpellings));
  const char* const end = spell(answers, body.data() + start);
  const std::size_t last_comma = answers.empty() ? 0 : 1;
  body.resize(static_cast<std::size_t>(end - body.data()) - last_comma);
  body.append(single ? "}" : "]}");
}

}  // namespace

void end_with_answers(std::string& body, std::string_view name, std::span<const filter::Answer> answers,
                      bool single) {
  end_with(body, name, answers, longest_spelling, single);
}

void end_with_answers(std::string& body, std::string_view name, std::span<const std::uint32_t> answers,
                      bool single) {
  end_with(body, name, answers, longest_number, single);
}

void end_with_answers(std::string& body, std::string_view name, std::span<const ClaimAnswer> answers,
                      bool single) {
  end_with(body, name, answers, longest_claim, single);
}

Tally tally(std::span<const filter::Answer> answers) {
  const auto count = [answers](filter::Answer wanted) {
    return count_bytes(answers, [wanted](filter::Answer answer) { return answer == wanted; });
  };
  return {.yes = count(filter::Answer::yes), .no = count(filter::Answer::no)};
}

Tally tally(std::span<const std::uint32_t> answers) {
  const auto zeros = static_cast<std::uint64_t>(std::ranges::count(answers, 0U));
  return {.yes = answers.size() - zeros, .no = zeros};
}

}  // namespace bloomery::api
