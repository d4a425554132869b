#pragma once

#include <map>
#include <set>
#include <string>

#include "cli/client/outcome.hpp"

namespace bloomery {

// The filters and templates that a backup or a restore is for.
class Selection {
 public:
  // Fails if the list of --exclude-from cannot be read as names.
  static Result<Selection> of(const TransferCommand& command);

  // To be asked about every name that there is, as it notes which of the excluded ones match.
  [[nodiscard]] bool takes(const std::string& name);
  [[nodiscard]] bool takes_template(const std::string& prefix) const {
    return only_.empty() && prefix.starts_with(prefix_);
  }

  // Empty for all.
  [[nodiscard]] const std::set<std::string>& only() const { return only_; }

  // Says how many of the excluded names matched a filter, and which did not.
  void report(Outcome& outcome) const;

 private:
  void exclude(std::string_view line);

  std::string prefix_;
  std::set<std::string> only_;
  bool has_list_ = false;
  std::map<std::string, bool> excluded_;       // and whether it has matched
  std::map<std::string, std::string> padded_;  // lines with spaces around them, and those names without
};

}  // namespace bloomery
