#include "tests/simulation/drive.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace bloomery::sim {

using node::DiskError;
using node::Stored;

class Drive::OpenFile final : public node::File {
 public:
  OpenFile(Drive& drive, Content& content) : drive_(drive), content_(content) {}

  Stored<void> write(std::uint64_t offset, std::string_view bytes) override {
    Stored<void> admitted = drive_.admit(drive_.files_need_space);
    if (admitted) {
      content_.overwrite(offset, bytes);
      if (bytes.size() > sector_bytes) drive_.latest_record_ = {&content_, offset, bytes.size()};
    } else if (!std::exchange(failing_, true)) {
      const std::size_t sectors = drive_.world_.random.below(bytes.size() / sector_bytes + 1);
      content_.overwrite(offset, bytes.substr(0, sectors * sector_bytes));
    }
    failing_ = !admitted;
    return admitted;
  }

  Stored<void> sync() override {
    drive_.unseen_time = {};
    return drive_.admit(drive_.files_need_space).map([this] { content_.sync(); });
  }

  Stored<void> read(std::uint64_t offset, std::size_t bytes, std::string& into) override {
    into.assign(content_.bytes, std::min<std::size_t>(offset, content_.bytes.size()), bytes);
    return {};
  }

 private:
  Drive& drive_;
  Content& content_;
  bool failing_ = false;
};

class Drive::OpenDatabase final : public node::Database {
 public:
  OpenDatabase(Drive& drive, node::Database& stored) : drive_(drive), stored_(stored) {}

  Stored<void> write(const node::Batch& batch) override {
    return drive_.admit(true).and_then([&] { return stored_.write(batch); });
  }

  Stored<void> sync() override {
    return drive_.admit(true).and_then([this] { return stored_.sync(); });
  }

  std::unique_ptr<node::Snapshot> snapshot() override { return stored_.snapshot(); }

 private:
  Drive& drive_;
  node::Database& stored_;
};

void Drive::Content::overwrite(std::size_t offset, std::string_view with) {
  if (with.empty()) return;
  const std::size_t end = offset + with.size();
  bytes.resize(std::max(bytes.size(), end));
  for (std::size_t sector = offset - offset % sector_bytes; sector < end; sector += sector_bytes) {
    synced_sectors.try_emplace(sector, bytes, sector, sector_bytes);
  }
  bytes.replace(offset, with.size(), with);
}

void Drive::Content::sync() {
  synced_sectors.clear();
  synced_size = bytes.size();
}

Stored<void> Drive::admit(bool needs_space) {
  if (operations_left_ == 0U) return tl::unexpected{DiskError{DiskError::Kind::io, "the process has ended"}};
  if (operations_left_) --*operations_left_;
  if (needs_space && world_.now() < full_until_)
    return tl::unexpected{DiskError{DiskError::Kind::no_space, "it is full"}};
  return {};
}

std::unique_ptr<node::File> Drive::open_file(const std::string& name) {
  return std::make_unique<OpenFile>(*this, files_[name]);
}

std::unique_ptr<node::Database> Drive::open_database(const std::string& name) {
  return std::make_unique<OpenDatabase>(*this, databases_[name]);
}

std::vector<std::string> Drive::files(std::string_view prefix) const {
  std::vector<std::string> names;
  for (const auto& [name, content] : files_) {
    if (name.starts_with(prefix)) names.push_back(name);
  }
  return names;
}

Stored<void> Drive::clear_file(const std::string& name, bool keep) {
  return admit(keep).map([&] {
    if (latest_record_.content == &files_[name]) latest_record_ = {};
    files_.erase(name);
    if (keep) make_file(name);
  });
}

void Drive::remove(std::string_view prefix) {
  const auto named = [prefix](const auto& item) { return item.first.starts_with(prefix); };
  if (std::erase_if(files_, named) > 0) latest_record_ = {};
  std::erase_if(databases_, named);
}

Drive::Image Drive::copy() const {
  Image image;
  for (const auto& [name, content] : files_) image.files[name] = content.bytes;
  for (const auto& [name, stored] : databases_) image.databases[name] = stored.values();
  return image;
}

void Drive::restore(const Image& image, std::string_view prefix) {
  remove(prefix);
  for (const auto& [name, bytes] : image.files) {
    if (name.starts_with(prefix)) files_[name] = {.bytes = bytes, .synced_size = bytes.size()};
  }
  for (const auto& [name, values] : image.databases) {
    if (!name.starts_with(prefix)) continue;
    test::MemoryDatabase& stored = databases_[name];
    for (const auto& [key, value] : values) stored.damage(key, *value);
  }
}

bool Drive::has_unsynced_sectors() const {
  return std::ranges::any_of(files_, [](const auto& file) { return !file.second.synced_sectors.empty(); });
}

void Drive::on_process_ended() {
  operations_left_.reset();
  for (auto& [name, stored] : databases_) stored.crash(world_.random.next());
}

void Drive::lose_power() {
  Random& random = world_.random;
  for (auto& [name, content] : files_) {
    const auto lost_percent = random.one_of<std::uint64_t>({0, 10, 50, 90, 100});
    std::size_t lost = 0;
    for (const auto& [offset, synced] : content.synced_sectors) {
      if (!random.percent(lost_percent)) continue;
      content.bytes.replace(offset, synced.size(), synced);
      ++lost;
    }
    if (lost > 0 && lost < content.synced_sectors.size()) world_.count("disk: write torn");
    if (random.percent(30)) content.bytes.resize(random.between(content.synced_size, content.bytes.size()));
    content.sync();
  }
}

std::function<void()> Drive::flip_bit_in_database(const std::string& name) {
  Random& random = world_.random;
  test::MemoryDatabase& stored = databases_[name];
  const test::MemoryDatabase::Values values = stored.values();
  if (values.empty()) return {};
  const auto& [key, value] =
      *std::next(values.begin(), static_cast<std::ptrdiff_t>(random.below(values.size())));
  std::string bytes = *value;
  char& byte = bytes.at(random.below(bytes.size()));
  byte = static_cast<char>(byte ^ (1 << random.below(8)));
  stored.damage(key, bytes);
  return [&stored, key = key, good = value, bytes] {
    if (stored.snapshot()->get(key).value() == bytes) stored.damage(key, *good);
  };
}

std::pair<Drive::Content*, std::size_t> Drive::choose_place(std::string_view prefix) {
  Random& random = world_.random;
  std::vector<Content*> named;
  for (auto& [name, content] : files_) {
    if (name.starts_with(prefix) && !content.bytes.empty()) named.push_back(&content);
  }
  if (named.empty()) return {};
  const auto latest = std::ranges::find(named, latest_record_.content);
  if (latest == named.end() || random.percent(20)) {
    Content* content = random.one_of(named);
    return {content, random.below(content->bytes.size())};
  }
  // Small records leave most of their block unused.
  const std::size_t reach =
      std::min(latest_record_.size, random.one_of<std::size_t>({32, 500, 500, 100'000}));
  return {*latest, std::min(latest_record_.offset + random.below(reach), (*latest)->bytes.size() - 1)};
}

void Drive::flip_bit_in_file(std::string_view prefix) {
  const auto [content, offset] = choose_place(prefix);
  if (content == nullptr) return;
  char& byte = content->bytes[offset];
  byte = static_cast<char>(byte ^ (1 << world_.random.below(8)));
}

void Drive::zero_sectors(std::string_view prefix) {
  const auto [content, offset] = choose_place(prefix);
  if (content == nullptr) return;
  const std::size_t first = offset - offset % sector_bytes;
  const std::size_t left = content->bytes.size() - first;
  const std::size_t count = world_.random.percent(50) ? left : std::min(left, sector_bytes);
  content->bytes.replace(first, count, count, '\0');
}

void Drive::stall(Duration length, bool log, bool pages) {
  if (log) log_stalled_until_ = world_.now() + length;
  if (pages) pages_stalled_until_ = world_.now() + length;
}

bool Drive::stalled(bool pages) const {
  return world_.now() < (pages ? pages_stalled_until_ : log_stalled_until_);
}

void Drive::run_short(Duration length, bool full) {
  short_until_ = world_.now() + length;
  full_until_ = full ? short_until_ : Duration{};
}

node::DiskSpace Drive::space() const {
  return {.capacity = limits::mib, .free = world_.now() < short_until_ ? 10 : limits::mib};
}

void Drive::mend() {
  longest_job = 2ms;
  sync_delay = {};
  log_stalled_until_ = pages_stalled_until_ = short_until_ = full_until_ = {};
}

}  // namespace bloomery::sim
