#include "common/base/time.hpp"

#include <ctime>

namespace bloomery {
namespace {

class BootClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return Instant{std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec / 1000}};
  }

  [[nodiscard]] UnixTime unix_time() const override {
    return std::chrono::floor<UnixTime::duration>(std::chrono::system_clock::now());
  }
};

}  // namespace

const Clock& boot_clock() {
  static const BootClock clock;
  return clock;
}

}  // namespace bloomery
