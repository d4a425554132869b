#include "router/service/transfer/file_versions.hpp"

#include "router/service/transfer/exports.hpp"

namespace bloomery {

void FileVersions::find(const std::shared_ptr<Export>& unread, Found done) {
  if (const std::optional<std::uint64_t> version = known(*unread)) return done(version);
  std::vector<Found>& waiting = waiting_[{unread->descriptor().id, unread->revision()}];
  waiting.push_back(std::move(done));
  if (waiting.size() == 1) read_on(unread, clock_.now() + longest_search);
}

void FileVersions::note(const Export& ended, std::uint64_t version) {
  const std::pair key{ended.descriptor().id, ended.format()};
  // Ids are random, so the next one is as good as any to forget.
  if (known_.size() >= most_kept && !known_.contains(key)) {
    const auto next = known_.upper_bound(key);
    known_.erase(next == known_.end() ? known_.begin() : next);
  }
  known_[key] = {ended.revision(), version};
}

std::optional<std::uint64_t> FileVersions::known(const Export& source) const {
  const auto found = known_.find({source.descriptor().id, source.format()});
  if (found == known_.end() || found->second.revision != source.revision()) return std::nullopt;
  return found->second.version;
}

void FileVersions::read_on(const std::shared_ptr<Export>& source, Instant deadline) {
  source->read([this, source, deadline](const Result<std::string>& bytes) {
    if (!bytes) return answer(*source, fail(bytes.error()));
    const std::optional<std::uint64_t> version = known(*source);
    if (version || bytes->empty() || clock_.now() >= deadline) return answer(*source, version);
    read_on(source, deadline);
  });
}

void FileVersions::answer(const Export& source, const Result<std::optional<std::uint64_t>>& version) {
  const auto waiting = waiting_.extract({source.descriptor().id, source.revision()});
  for (const Found& done : waiting.mapped()) done(version);
}

}  // namespace bloomery
