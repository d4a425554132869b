#pragma once

#include "common/protocol/ops/add.hpp"
#include "common/protocol/ops/change_settings.hpp"
#include "common/protocol/ops/check.hpp"
#include "common/protocol/ops/chunks.hpp"
#include "common/protocol/ops/claim.hpp"
#include "common/protocol/ops/count.hpp"
#include "common/protocol/ops/create.hpp"
#include "common/protocol/ops/drop.hpp"
#include "common/protocol/ops/drop_page.hpp"
#include "common/protocol/ops/finish_step.hpp"
#include "common/protocol/ops/idle.hpp"
#include "common/protocol/ops/import.hpp"
#include "common/protocol/ops/list.hpp"
#include "common/protocol/ops/lookup.hpp"
#include "common/protocol/ops/loss.hpp"
#include "common/protocol/ops/many.hpp"
#include "common/protocol/ops/measure.hpp"
#include "common/protocol/ops/merge.hpp"
#include "common/protocol/ops/note_checks.hpp"
#include "common/protocol/ops/partitions.hpp"
#include "common/protocol/ops/piece_batches.hpp"
#include "common/protocol/ops/pieces.hpp"
#include "common/protocol/ops/probes.hpp"
#include "common/protocol/ops/rebuild.hpp"
#include "common/protocol/ops/records.hpp"
#include "common/protocol/ops/remove.hpp"
#include "common/protocol/ops/replace.hpp"
#include "common/protocol/ops/set_expiry.hpp"
#include "common/protocol/ops/split.hpp"
#include "common/protocol/ops/timed.hpp"
#include "common/protocol/ops/whole_filters.hpp"

// The tables of operations. A place in one is a tag on the wire and in the log: add at the end.
namespace bloomery {

using Request = std::variant<
    request::Ping, request::Check, request::Add, request::Lookup, request::List, request::Measure,
    request::Create, request::Drop, request::MakePartitions, request::RemovePartitions, request::Digest,
    request::Inspect, request::ReadPiece, request::LoadPiece, request::BeginImport, request::KeepImporting,
    request::EndImport, request::Replace, request::LockName, request::UnlockName, request::RaiseGeneration,
    request::SetExpiry, request::Scan, request::Remove, request::PreviewMerge, request::MergePiece,
    request::Inventory, request::TakeLead, request::MarkLost, request::CloseLoss, request::Count,
    request::Rebalance, request::HoldSplits, request::Divide, request::Fill, request::Recall,
    request::ReadPieces, request::LoadPieces, request::PreviewMerges, request::MergePieces,
    request::BeginRebuild, request::RenewRebuild, request::EndRebuild, request::CommitFirstBuild,
    request::NoteAdds, request::MarkRebuild, request::ReserveName, request::Claim, request::Release,
    request::CheckMany, request::AddMany, request::ChangeSettings, request::SealIdle, request::ReadRecords,
    request::WriteRecord, request::DropPage, request::MeasureMany, request::NoteChecks, request::ChangeGoal,
    request::ExportFilters, request::ImportFilters, request::FindLoad, request::NoteChunk>;

using Command =
    std::variant<command::NoOp, command::Add, command::Grow, command::Create, CatalogWrite<request::Drop>,
                 command::FinishStep, request::MakePartitions, request::RemovePartitions, request::Digest,
                 request::LoadPiece, CatalogWrite<request::BeginImport>, CatalogWrite<request::EndImport>,
                 CatalogWrite<request::Replace>, request::LockName, request::UnlockName,
                 request::RaiseGeneration, CatalogWrite<request::SetExpiry>, command::Expire,
                 KeyWrite<request::Remove>, command::Rotate, command::MergePiece, command::AcceptLoss,
                 request::MarkLost, request::CloseLoss, command::BeginSplit, request::Divide, command::Fill,
                 command::Seal, request::LoadPieces, command::MergePieces,
                 CatalogWrite<request::BeginRebuild>, request::RenewRebuild, request::EndRebuild,
                 CatalogWrite<request::CommitFirstBuild>, request::NoteAdds, request::MarkRebuild,
                 request::ReserveName, command::Claim, command::Release, command::AddMany,
                 CatalogWrite<request::ChangeSettings>, command::ReviewIdle, request::SealIdle,
                 CatalogWrite<request::WriteRecord>, CatalogWrite<request::DropPage>, request::ChangeGoal,
                 CatalogWrite<request::ImportFilters>, request::NoteChunk>;

[[nodiscard]] request::Traits traits_of(const Request& request);

// The one check of all that is decoded, whether from a frame, a peer's log or the disk.
[[nodiscard]] bool is_valid(const Request& request);
[[nodiscard]] bool is_valid(const Command& command);

// Of its keys or pages, or 0.
[[nodiscard]] std::uint64_t weight_of(const Request& request);

// Whether it needs a filter only to drop it.
[[nodiscard]] bool only_drops(const Command& command);

}  // namespace bloomery
