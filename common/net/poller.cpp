#include "common/net/poller.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery {
namespace {

constexpr int events_per_poll = 128;

// Urgent data counts, since a read stops short at it.
constexpr std::uint32_t input_end_events = EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI;

}  // namespace

Poller::Poller(bool try_io_uring) : epoll_(epoll_create1(EPOLL_CLOEXEC)), transfers_(try_io_uring) {
  INVARIANT(epoll_ >= 0);
}

Poller::~Poller() { close(epoll_); }

bool Poller::add(Channel& channel) {
  epoll_event wanted{.events = EPOLLIN | EPOLLOUT | EPOLLET | input_end_events, .data = {.ptr = &channel}};
  if (epoll_ctl(epoll_, EPOLL_CTL_ADD, channel.descriptor_, &wanted) != 0) return false;
  open_.insert(&channel);
  return true;
}

// Closing would not do it while a child process that is being started shares the descriptor.
void Poller::remove(Channel& channel) {
  epoll_ctl(epoll_, EPOLL_CTL_DEL, channel.descriptor_, nullptr);
  open_.erase(&channel);
}

void Poller::start(Channel& channel, Operation& operation, std::span<char> bytes, Channel::Handler handler) {
  INVARIANT(!operation.handler);
  operation.handler = std::move(handler);
  operation.bytes = bytes;
  if (operation.ready || !channel.is_open()) schedule(channel, operation);
}

void Poller::cancel(Channel& channel, Operation& operation) {
  operation.cancelled = static_cast<bool>(operation.handler);
  schedule(channel, operation);
}

void Poller::schedule(Channel& channel, Operation& operation) {
  if (!operation.handler || std::exchange(operation.due, true)) return;
  (&operation == &channel.reading_ ? due_reads_ : due_writes_).push_back(&channel);
}

void Poller::poll() {
  take_events();
  run(due_reads_, Transfer::Direction::in);
  for (const std::function<void()>& task : std::exchange(after_poll_, {})) task();
}

void Poller::flush() { run(due_writes_, Transfer::Direction::out); }

void Poller::take_events() {
  std::array<epoll_event, events_per_poll> events;  // NOLINT(*-member-init): the kernel fills those in use
  const int count = epoll_wait(epoll_, events.data(), events_per_poll, 0);
  for (const epoll_event& event : std::span{events}.first(static_cast<std::size_t>(std::max(count, 0)))) {
    Channel& channel = *static_cast<Channel*>(event.data.ptr);
    if ((event.events & input_end_events) != 0) channel.input_ends_ = true;
    // TLS may have to write in order to read, and the other way round.
    if (channel.tls_ || (event.events & (EPOLLIN | input_end_events)) != 0) {
      channel.reading_.ready = true;
      schedule(channel, channel.reading_);
    }
    if (channel.tls_ || (event.events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0) {
      channel.writing_.ready = true;
      schedule(channel, channel.writing_);
    }
  }
}

// No handler runs until every transfer has ended, so none can close a socket or move a buffer under one.
void Poller::run(std::vector<Channel*>& due, Transfer::Direction direction) {
  if (due.empty()) return;
  const auto which = direction == Transfer::Direction::in ? &Channel::reading_ : &Channel::writing_;
  batch_.clear();
  for (Channel* channel : due) {
    Operation& operation = channel->*which;
    operation.due = false;
    if (operation.cancelled || !channel->is_open() || channel->tls_ || operation.bytes.empty()) {
      run_without_transfer(*channel, operation);
    } else {
      due[batch_.size()] = channel;
      batch_.push_back({channel->descriptor_, direction, operation.bytes});
    }
  }
  transfers_.run(batch_);
  for (std::size_t index = 0; index < batch_.size(); ++index)
    on_transferred(*due[index], due[index]->*which, batch_[index].result);
  due.clear();

  for (Completion& one : completions_) std::exchange(one.handler, {})(one.failure, one.bytes);
  completions_.clear();
}

void Poller::run_without_transfer(Channel& channel, Operation& operation) {
  namespace error = boost::asio::error;
  if (operation.cancelled) return complete(operation, error::operation_aborted, 0);
  if (!channel.is_open()) return complete(operation, error::bad_descriptor, 0);
  const bool reads = &operation == &channel.reading_;
  if (operation.bytes.empty() && !(reads && channel.tls_)) return complete(operation, {}, 0);

  if (reads) {
    TlsSession& tls = *channel.tls_;
    const TlsSession::Step step = operation.bytes.empty() ? tls.handshake() : tls.read(operation.bytes);
    operation.ready = step.wait == TlsSession::Wait::no;
    if (operation.ready) complete(operation, step.error, step.bytes);
    return;
  }
  const iovec piece{operation.bytes.data(), operation.bytes.size()};
  Channel::Failure failure;
  const std::size_t bytes = channel.write_now({&piece, 1}, failure);
  complete(operation, operation.ready ? failure : Channel::Failure{}, bytes);
}

void Poller::on_transferred(Channel& channel, Operation& operation, std::ptrdiff_t result) {
  const bool reads = &operation == &channel.reading_;
  if (result == -EAGAIN) {
    operation.ready = false;
    if (!reads) complete(operation, {}, 0);
  } else if (result < 0) {
    complete(operation, {static_cast<int>(-result), boost::system::system_category()}, 0);
  } else if (result == 0 && reads) {
    complete(operation, boost::asio::error::eof, 0);
  } else {
    const auto bytes = static_cast<std::size_t>(result);
    // A short read has emptied the socket, and epoll will tell of the next byte.
    if (reads) operation.ready = bytes == operation.bytes.size() || channel.input_ends_;
    complete(operation, {}, bytes);
  }
}

void Poller::complete(Operation& operation, Channel::Failure failure, std::size_t bytes) {
  operation.cancelled = false;
  completions_.push_back({std::exchange(operation.handler, {}), failure, bytes});
}

void Poller::abandon() {
  after_poll_.clear();
  std::vector<Channel::Handler> handlers;
  while (!open_.empty()) (*open_.begin())->drop();
  for (Channel* channel : std::exchange(due_reads_, {}))
    handlers.push_back(std::exchange(channel->reading_.handler, {}));
  for (Channel* channel : std::exchange(due_writes_, {}))
    handlers.push_back(std::exchange(channel->writing_.handler, {}));
}

}  // namespace bloomery
