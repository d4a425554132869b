#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "cli/flags/server_options.hpp"

namespace bloomery {

// Keeps a server's secrets and TLS contexts equal to their files. What cannot be used changes nothing, is
// logged once, and is tried again. A credential that came through a pipe is left alone. For one thread at a
// time.
class CredentialFiles {
 public:
  explicit CredentialFiles(const Security& security);

  // Takes a change once it has been the same at two polls, as a file may be in the middle of being written.
  void poll();

  // Takes every change at once, and says so if there is none.
  void reload();

  [[nodiscard]] std::size_t unusable() const;

 private:
  using Files = std::vector<std::filesystem::path>;
  using Texts = std::vector<std::string>;

  struct Credential {
    std::string flag;
    Files files;
    std::function<Result<void>()> load;
    Texts seen;  // at the last poll
    Texts used;
    bool confirmed = false;  // that `used` is what the flags read, a moment earlier
    std::string problem;     // as it was logged
  };

  void watch(std::string flag, Files files, std::function<Result<void>()> load);
  static void take(Credential& credential);

  std::vector<Credential> credentials_;
};

}  // namespace bloomery
