#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/filter/core/export_file.hpp"

// A file's version is the 64-bit XXH3 of its bytes. So every file has one, whoever wrote it, and none needs
// room for it. A file that holds the time of its export has the version of the same file without a time.
namespace bloomery::filter {

// 16 hex digits.
[[nodiscard]] std::string version_text(std::uint64_t version);

// Is given a file's bytes, and after them the header or the piece that they hold.
class VersionHasher {
 public:
  VersionHasher();
  VersionHasher(const VersionHasher&) = delete;
  VersionHasher& operator=(const VersionHasher&) = delete;
  ~VersionHasher();

  void take(std::string_view bytes);
  void take(const ExportHeader& header);
  void take(const Piece& piece);

  // Once the file is whole.
  [[nodiscard]] std::uint64_t version() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
  std::optional<ExportWriter> untimed_;  // whose bytes count in place of the file's
};

class VersionedWriter {
 public:
  explicit VersionedWriter(FileFormat format) : writer_(make_writer(format)) {}

  // As a FileWriter's.
  [[nodiscard]] std::string begin(const ExportHeader& header);
  [[nodiscard]] std::string write(const Piece& piece);
  [[nodiscard]] std::string end();

  // After end().
  [[nodiscard]] std::uint64_t version() const { return hasher_.version(); }

 private:
  std::unique_ptr<FileWriter> writer_;
  VersionHasher hasher_;
};

class VersionedReader {
 public:
  explicit VersionedReader(FileFormat format) : reader_(make_reader(format)) {}

  // As a FileReader's.
  [[nodiscard]] FileReader::Item read(std::string_view& input);
  [[nodiscard]] std::optional<FileReader::Fault> finish() const { return reader_->finish(); }

  // Reads all of `input`, and keeps no piece. False once there is a fault.
  bool skim(std::string_view input);

  // Once finish() has found no fault.
  [[nodiscard]] std::uint64_t version() const { return hasher_.version(); }

  // Whether a rolling filter's file has a rotation due by then, so that it no longer reads as it was written.
  [[nodiscard]] bool has_aged(FileTime now) const { return first_rotation_ <= now; }

 private:
  std::unique_ptr<FileReader> reader_;
  VersionHasher hasher_;
  std::optional<FileTime> exported_at_;
  FileTime first_rotation_ = FileTime::max();
};

}  // namespace bloomery::filter
