#include "bench/client/driver.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>

namespace bloomery::bench {
namespace {

constexpr Duration poll_period = 100ms;
constexpr Duration pause_after_error = 50ms;

// Nothing but one answer for each key counts as success, and answers that may be out of step count for
// nothing.
void fit_to(const Job& job, Reply& reply) {
  if (reply.is_padded && reply.answers.size() / 8 == (job.size() + 7) / 8) reply.answers.resize(job.size());
  if (reply.error.empty() && reply.answers.size() != job.size()) {
    reply.error = fmt::format("{} answers came for {} keys", reply.answers.size(), job.size());
    reply.answers.clear();
  }
  if (reply.error.empty() && std::ranges::count(reply.answers, Answer::unsettled) > 0) {
    reply.error = "a key got neither an answer nor an error";
  }
  reply.answers.resize(job.size(), Answer::unsettled);
}

}  // namespace

Driver::Driver(const Options& options, const Protocol& protocol, const Keys& keys, const TlsContext& tls)
    : options_(options), protocol_(protocol), keys_(keys), loops_(options.threads) {
  for (std::size_t number = 0; number < options.connections; ++number) {
    EventLoop& loop = loops_[number % loops_.size()];
    connections_.push_back({number, loop, std::make_unique<Link>(loop, options, protocol, tls, number)});
  }
  for (EventLoop& loop : loops_) threads_.emplace_back([&loop] { loop.run(); });
}

Driver::~Driver() {
  for (EventLoop& loop : loops_) loop.stop();
  for (std::thread& thread : threads_) thread.join();
}

Reply Driver::ask(const std::function<std::string(const Endpoint&)>& request) {
  Connection& connection = connections_.front();
  const auto answer = std::make_shared<std::promise<Reply>>();
  connection.loop.post([&connection, request, answer] {
    connection.request = request(connection.link->endpoint());
    connection.link->send(connection.request, [answer](const Reply& reply) { answer->set_value(reply); });
  });
  return answer->get_future().get();
}

Duration Driver::run(std::string_view title, Phase& phase, const std::function<bool()>& interrupted) {
  std::unique_lock lock{mutex_};
  phase_ = &phase;
  working_ = connections_.size();
  stopping_ = false;
  start_ = boot_clock().now();
  for (Connection& connection : connections_) connection.loop.post([&] { take_job(connection); });

  const bool is_terminal = isatty(STDERR_FILENO) == 1;
  Duration next_line = 1s;
  while (!all_done_.wait_for(lock, poll_period, [this] { return working_ == 0; })) {
    stopping_ = interrupted();
    if (options_.quiet || elapsed() < next_line) continue;
    next_line = std::chrono::floor<std::chrono::seconds>(elapsed()) + 1s;
    const std::string line = fmt::format("{}: {}", title, phase.progress(elapsed()));
    lock.unlock();
    std::fputs((is_terminal ? "\r\x1b[K" + line : line + "\n").c_str(), stderr);
    lock.lock();
  }
  if (is_terminal && !options_.quiet) std::fputs("\r\x1b[K", stderr);
  return elapsed();
}

void Driver::take_job(Connection& connection) {
  {
    const std::scoped_lock lock{mutex_};
    const std::optional<Job> job = stopping_ ? std::nullopt : phase_->next(elapsed());
    if (!job) {
      if (--working_ == 0) all_done_.notify_one();
      return;
    }
    connection.job = *job;
  }
  thread_local std::string keys;
  keys.clear();
  keys_.append(connection.job.present, keys);
  keys_.append(connection.job.absent, keys);
  protocol_.write(connection.link->endpoint(), connection.job.operation, keys, connection.job.size(),
                  connection.request);
  send_when_due(connection);
}

void Driver::send_when_due(Connection& connection) {
  connection.sent = elapsed();
  const Duration early = connection.job.due.value_or(connection.sent) - connection.sent;
  if (early <= 0s) {
    connection.link->send(connection.request, [&](Reply& reply) { finish_job(connection, reply); });
  } else if (stopping_) {
    take_job(connection);
  } else {
    connection.link->sleep(std::min(early, poll_period), [&] { send_when_due(connection); });
  }
}

void Driver::finish_job(Connection& connection, Reply& reply) {
  const Timing timing{connection.job.due.value_or(connection.sent), connection.sent, elapsed()};
  fit_to(connection.job, reply);
  {
    const std::scoped_lock lock{mutex_};
    phase_->finish(connection.number, connection.job, timing, reply);
  }
  if (reply.error.empty()) {
    take_job(connection);
  } else {
    connection.link->sleep(pause_after_error, [&] { take_job(connection); });
  }
}

}  // namespace bloomery::bench
