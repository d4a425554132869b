#pragma once

#include <chrono>

#include "common/filter/core/export_file.hpp"

namespace bloomery::filter {

// Zero for a file that has no time, or seems to come from the future.
[[nodiscard]] std::chrono::milliseconds age_of(const ExportHeader& header, FileTime now);

// Makes a piece of a file what it would be, had its filter gone on for `age` with no add: the rotations that
// were due have happened, and `rotates_in` is the time to the next. False if none of its generations is left.
// A piece that does not know when it rotates stays as it is.
[[nodiscard]] bool age_piece(Piece& piece, const Goal& goal, std::chrono::milliseconds age);

}  // namespace bloomery::filter
