#include "common/net/transfers.hpp"

#include <liburing.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "common/base/invariant.hpp"

namespace bloomery {
namespace {

constexpr unsigned ring_entries = 128;

// For fewer, the ring costs more than the calls that it saves.
constexpr std::size_t least_on_ring = 3;

// With MSG_DONTWAIT, io_uring too answers EAGAIN rather than wait.
constexpr int transfer_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

void run_alone(Transfer& one) {
  const ssize_t bytes = one.direction == Transfer::Direction::in
                            ? recv(one.descriptor, one.bytes.data(), one.bytes.size(), transfer_flags)
                            : send(one.descriptor, one.bytes.data(), one.bytes.size(), transfer_flags);
  one.result = bytes < 0 ? -errno : bytes;
}

}  // namespace

void Transfers::CloseRing::operator()(io_uring* ring) const {
  io_uring_queue_exit(ring);
  std::default_delete<io_uring>{}(ring);
}

Transfers::Transfers(bool try_io_uring) {
  if (!try_io_uring) {
    why_no_ring_ = "it is switched off";
    return;
  }
  auto ring = std::make_unique<io_uring>();
  // Linux before 5.18 refuses this flag, and might hand a transfer to a thread of its own.
  int result = io_uring_queue_init(ring_entries, ring.get(), IORING_SETUP_SUBMIT_ALL);
  if (result == 0) {
    ring_.reset(ring.release());
    result = io_uring_get_events(ring_.get());  // a sandbox may allow the one call and not the other
  }
  if (result >= 0) return;
  ring_.reset();
  why_no_ring_ = result == -EINVAL ? "it needs Linux 5.18" : std::generic_category().message(-result);
}

void Transfers::run(std::span<Transfer> transfers) {
  while (ring_ && transfers.size() >= least_on_ring) {
    const std::size_t count = std::min<std::size_t>(transfers.size(), ring_entries);
    transfers = transfers.subspan(run_on_ring(transfers.first(count)));
  }
  std::ranges::for_each(transfers, run_alone);
}

std::size_t Transfers::run_on_ring(std::span<Transfer> transfers) {
  for (std::size_t index = 0; index < transfers.size(); ++index) {
    const Transfer& one = transfers[index];
    io_uring_sqe* entry = io_uring_get_sqe(ring_.get());
    INVARIANT(entry != nullptr);
    if (one.direction == Transfer::Direction::in) {
      io_uring_prep_recv(entry, one.descriptor, one.bytes.data(), one.bytes.size(), transfer_flags);
    } else {
      io_uring_prep_send(entry, one.descriptor, one.bytes.data(), one.bytes.size(), transfer_flags);
    }
    io_uring_sqe_set_data64(entry, index);
  }
  const auto submitted = static_cast<std::size_t>(std::max(io_uring_submit(ring_.get()), 0));
  for (std::size_t ended = 0; ended < submitted;) {
    io_uring_cqe* completion = nullptr;
    const int result = io_uring_wait_cqe(ring_.get(), &completion);
    if (result == -EINTR) continue;
    INVARIANT(result == 0);
    transfers[completion->user_data].result = completion->res;
    io_uring_cqe_seen(ring_.get(), completion);
    ++ended;
  }
  if (submitted < transfers.size()) {
    // The entries that it left must never run.
    ring_.reset();
    why_no_ring_ = "the kernel refused a batch";
    spdlog::warn("one event loop goes on without io_uring: {}", why_no_ring_);
  }
  return submitted;
}

}  // namespace bloomery
