#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "common/net/tls.hpp"
#include "tests/support/process.hpp"
#include "tests/support/temp_dir.hpp"

namespace bloomery::test {

// A certificate authority that lasts a day, with its files in a folder of its own.
class Authority {
 public:
  Authority();
  ~Authority();

  // For servers and clients alike, and without a common name. `names` is spelt as OpenSSL's subjectAltName.
  TlsIdentity issue(const std::string& names = "IP:127.0.0.1,DNS:localhost", int days = 1);

  // Its own certificate.
  [[nodiscard]] std::filesystem::path file() const { return folder_.path() / "ca.pem"; }

  TlsContext server() { return TlsContext::server(issue()).value(); }
  TlsContext client() { return TlsContext::client(file(), issue()).value(); }

  // --tls-cert and --tls-key.
  Args server_args();

 private:
  struct Signer;

  TempDir folder_;
  std::unique_ptr<Signer> root_;
  long issued_ = 0;
};

// The one that Daemon::client() trusts.
Authority& authority();

}  // namespace bloomery::test
