#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/client/outcome.hpp"
#include "cli/client/some_names.hpp"

namespace bloomery::migrate {

// What became of a filter that Bloomery has now.
struct Fate {
  enum class Kind : std::uint8_t {
    copied,
    merged,
    unchanged,  // it had all of the source's keys
    behind,     // it lacks some, or expires sooner, and there was no --merge
  };

  Kind kind{};
  bool grew = false;       // in the source, while it was read
  bool over_rate = false;  // its estimated error rate is above its stated one
};

// Its memory is bounded. A key that is not taken and has no room in it is named on stderr.
class Summary {
 public:
  void note(const std::string& name, const Result<Fate>& fate);
  void note_gone() { ++gone_; }
  void note_other_type() { ++other_keys_; }

  // Why filters may be left behind that it cannot name, as a sentence.
  void note_gap(std::string sentence);

  // Of the source's keys.
  [[nodiscard]] std::uint64_t visited() const;

  [[nodiscard]] Outcome outcome() const;

 private:
  std::uint64_t copied_ = 0;
  std::uint64_t merged_ = 0;
  std::uint64_t unchanged_ = 0;
  std::uint64_t gone_ = 0;
  std::uint64_t other_keys_ = 0;
  SomeNames behind_;
  SomeNames grew_;
  SomeNames over_rate_;
  SomeNames failed_;
  std::vector<std::string> causes_;  // for `failed_`
  std::vector<std::string> gaps_;
};

}  // namespace bloomery::migrate
