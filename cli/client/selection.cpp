#include "cli/client/selection.hpp"

#include "cli/client/keys/key_lines.hpp"
#include "common/base/limits.hpp"
#include "common/net/http/message.hpp"

namespace bloomery {

Result<Selection> Selection::of(const TransferCommand& command) {
  Selection selection;
  selection.prefix_ = command.prefix;
  selection.only_ = {command.names.begin(), command.names.end()};
  for (const std::filesystem::path& list : command.exclusion_lists) {
    selection.has_list_ = true;
    Result<InputFile> file = InputFile::open(list);
    if (!file) return fail(file.error());
    KeyLines lines{limits::name_bytes, KeyLines::Content::keys};
    for (bool ended = false; !ended;) {
      const Result<std::string_view> bytes = file->read();
      if (!bytes) return fail(bytes.error());
      ended = bytes->empty();
      const KeyBlock block = lines.read(*bytes);
      for (const std::string_view name : block.keys) selection.exclude(name);
      if (const std::optional<Error>& fault = lines.fault())
        return fail(fault->code, "--exclude-from {}: {}", quote(list.string()), fault->message);
    }
  }
  return selection;
}

// Spaces around a name are seldom meant, but a name may have them.
void Selection::exclude(std::string_view line) {
  const std::string_view name = http::trimmed(line);
  if (name.empty()) return;
  excluded_.emplace(name, false);
  if (name != line) padded_.emplace(line, name);
}

bool Selection::takes(const std::string& name) {
  const auto padded = padded_.find(name);
  if (const auto found = excluded_.find(padded != padded_.end() ? padded->second : name);
      found != excluded_.end()) {
    found->second = true;
    return false;
  }
  return name.starts_with(prefix_) && (only_.empty() || only_.contains(name));
}

void Selection::report(Outcome& outcome) const {
  if (!has_list_) return;
  std::vector<std::string> unmatched;
  for (const auto& [name, matched] : excluded_) {
    if (!matched) unmatched.push_back(name);
  }
  const std::size_t matched = excluded_.size() - unmatched.size();
  outcome.json["excluded"] = matched;
  outcome.json["unmatched"] = unmatched;
  outcome.text += fmt::format("\nExcluded: {} of the {} names listed.", matched, excluded_.size());
  if (!unmatched.empty()) outcome.text += fmt::format(" These match no filter: {}.", names_text(unmatched));
}

}  // namespace bloomery
