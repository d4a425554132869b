#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "common/net/address.hpp"

namespace bloomery {

// What every client command takes.
struct ClientOptions {
  Address router;  // from --url, as is `https`
  bool https = false;
  std::string token;
  std::filesystem::path ca_file;  // empty: the system's authorities
  bool json = false;
};

enum class TransferAction : std::uint8_t { export_filter, import_filter, backup, restore };

struct TransferCommand : ClientOptions {
  TransferAction action{};
  std::string name;            // for export and import
  std::filesystem::path path;  // their file, or a backup's folder
  bool overwrite = false;
};

enum class ClusterAction : std::uint8_t { status, drain, undrain, remove, verify, recover };

struct ClusterCommand : ClientOptions {
  ClusterAction action{};
  std::string node;  // for drain, undrain and remove
  bool wait = true;
  bool force = false;                     // for recover
  std::optional<std::uint32_t> replicas;  // for recover
};

}  // namespace bloomery
