#include "common/net/asio.hpp"

// The parts of Asio that are not templates, compiled once.
#include <boost/asio/impl/src.hpp>

namespace bloomery {

TcpSocket adopt(EventLoop& loop, Socket socket) {
  TcpSocket adopted{loop.context()};
  boost::system::error_code error;
  adopted.assign(socket.is_ipv6() ? Tcp::v6() : Tcp::v4(), socket.descriptor(), error);
  if (!error) socket.release();
  return adopted;
}

}  // namespace bloomery
