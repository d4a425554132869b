#include "cli/about.hpp"

#include "common/filter/core/kernel.hpp"
#include "common/wire/version.hpp"
#include "node/storage/identity.hpp"

namespace bloomery {

std::string version_text() {
  return fmt::format(
      "bloomery {}\nformats: data directory {}, filters {}, node protocol {}\nkernel on this CPU: {}",
      BLOOMERY_VERSION, node::data_format_version, filter::format_version, newest_version,
      filter::name_of(filter::active_kernel()));
}

}  // namespace bloomery
