#pragma once

#include <filesystem>
#include <vector>

#include "cli/flags/flag_table.hpp"
#include "cli/flags/server_options.hpp"

namespace bloomery {

// The flags of a server that docs/security.md describes. It must outlive the flags that it makes.
class SecurityFlags {
 public:
  enum class Role : std::uint8_t { serve, node, router };

  explicit SecurityFlags(Role role) : role_(role) {}

  // `others`, followed by its own.
  [[nodiscard]] std::vector<Flag> after(std::vector<Flag> others);

  // Once the flags are stored: reads the files that they name, and checks that they fit together.
  [[nodiscard]] Result<Security> finish();

 private:
  [[nodiscard]] Result<void> check_tokens() const;
  [[nodiscard]] Result<void> load_tls();

  Role role_;
  Security security_;
  TlsIdentity identity_;
  std::filesystem::path authorities_;
};

// Refuses a port beyond loopback that no credential guards, unless that was asked for.
[[nodiscard]] Result<void> check_exposure(const FrontOptions& front);
[[nodiscard]] Result<void> check_exposure(const NodeOptions& node);

}  // namespace bloomery
