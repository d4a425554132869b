#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include "common/base/count_bytes.hpp"
#include "common/metrics/families.hpp"
#include "router/service/keys/key_requests.hpp"

namespace bloomery {

// The answers that one front has given on one loop. An operation's series appear with its first count.
class KeyMeters {
 public:
  void count(const KeyOperationInfo& operation, std::uint64_t yes, std::uint64_t no) {
    Counters& counters = counters_.try_emplace(&operation, operation.name).first->second;
    counters.yes.add(yes);
    counters.no.add(no);
  }

  void count(std::span<const ClaimAnswer> answers) {
    for (std::size_t index = 0; index < claims_.size(); ++index) {
      const auto answer = static_cast<ClaimAnswer>(index);
      std::optional<metrics::Counter>& counter = claims_.at(index);
      if (!counter)
        counter.emplace(metrics::keys, metrics::Labels{{"operation", request::Claim::name},
                                                       {"answer", claim_words.at(index)}});
      counter->add(count_bytes(answers, [answer](ClaimAnswer given) { return given == answer; }));
    }
  }

 private:
  struct Counters {
    explicit Counters(std::string_view operation)
        : yes(metrics::keys, {{"operation", operation}, {"answer", "true"}}),
          no(metrics::keys, {{"operation", operation}, {"answer", "false"}}) {}

    metrics::Counter yes;
    metrics::Counter no;
  };

  std::map<const KeyOperationInfo*, Counters> counters_;
  std::array<std::optional<metrics::Counter>, claim_words.size()> claims_;
};

}  // namespace bloomery
