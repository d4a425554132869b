#pragma once

#include <cstdint>
#include <map>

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

 private:
  struct Counters {
    explicit Counters(std::string_view operation)
        : yes(metrics::keys, {{"operation", operation}, {"answer", "true"}}),
          no(metrics::keys, {{"operation", operation}, {"answer", "false"}}) {}

    metrics::Counter yes;
    metrics::Counter no;
  };

  std::map<const KeyOperationInfo*, Counters> counters_;
};

}  // namespace bloomery
