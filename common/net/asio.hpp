#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>

#include "common/net/acceptor.hpp"
#include "common/net/event_loop.hpp"

// For source files only: Asio is slow to compile. Naming the executor spares every operation a type-erased
// copy of it.
namespace bloomery {

using Executor = boost::asio::io_context::executor_type;
using Tcp = boost::asio::ip::tcp;
using TcpSocket = boost::asio::basic_stream_socket<Tcp, Executor>;
using Timer =
    boost::asio::basic_waitable_timer<std::chrono::steady_clock,
                                      boost::asio::wait_traits<std::chrono::steady_clock>, Executor>;

// The result is not open if the loop could not take it, and its first read or write then fails.
TcpSocket adopt(EventLoop& loop, Socket socket);

}  // namespace bloomery
