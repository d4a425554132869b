#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <unordered_set>
#include <vector>

#include "common/net/channel.hpp"
#include "common/net/transfers.hpp"

namespace bloomery {

// Makes the reads and writes of one loop's Channels. It learns from epoll which sockets are ready and
// remembers that, so that it hardly ever tries one in vain. No call blocks.
class Poller {
 public:
  explicit Poller(bool try_io_uring);
  ~Poller();
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;

  // Readable when poll() has news.
  [[nodiscard]] int descriptor() const { return epoll_; }
  [[nodiscard]] const Transfers& transfers() const { return transfers_; }

  // These make all the reads, and all the writes, that can be made, and then run their handlers.
  void poll();
  void flush();

  // Runs the task at the end of the poll() that is reading now, or else of the next. So a task that always
  // gives another runs once in each turn of the loop.
  void after_poll(std::function<void()> task) { after_poll_.push_back(std::move(task)); }

  // True if those two have work that descriptor() will not announce.
  [[nodiscard]] bool has_work() const {
    return !due_reads_.empty() || !due_writes_.empty() || !after_poll_.empty();
  }

  // Closes every channel, and destroys the handlers uncalled.
  void abandon();

 private:
  friend class Channel;
  using Operation = Channel::Operation;

  struct Completion {
    Channel::Handler handler;
    Channel::Failure failure;
    std::size_t bytes;
  };

  [[nodiscard]] bool add(Channel& channel);
  void remove(Channel& channel);
  void start(Channel& channel, Operation& operation, std::span<char> bytes, Channel::Handler handler);
  void cancel(Channel& channel, Operation& operation);

  void take_events();
  void schedule(Channel& channel, Operation& operation);
  void run(std::vector<Channel*>& due, Transfer::Direction direction);
  void run_without_transfer(Channel& channel, Operation& operation);
  void on_transferred(Channel& channel, Operation& operation, std::ptrdiff_t result);
  void complete(Operation& operation, Channel::Failure failure, std::size_t bytes);

  int epoll_;
  Transfers transfers_;
  std::unordered_set<Channel*> open_;

  // The handler of its operation keeps each of these alive.
  std::vector<Channel*> due_reads_;
  std::vector<Channel*> due_writes_;

  std::vector<std::function<void()>> after_poll_;

  // Of one run(), and kept for their memory.
  std::vector<Transfer> batch_;
  std::vector<Completion> completions_;
};

}  // namespace bloomery
