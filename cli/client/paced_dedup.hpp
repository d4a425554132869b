#pragma once

#include "cli/client/key_pipeline.hpp"

namespace bloomery {

// Plain `dedup` into a pipe. A line counts as seen before its reader has it, so none is added until the
// reader has taken those before, and then only as many new ones as it has shown that it takes in a moment.
Result<void> dedup_at_readers_pace(const KeyCommand& command, KeySource& source, Caller caller,
                                   AnswerSink& sink);

}  // namespace bloomery
