// Two workers in one process exchange a message over kernel UDP. For a DPDK port, pass a Config
// with .link = "ethdev:0,ip=10.0.0.1/24".
#include <iostream>
#include <string>

#include "require.hpp"

int main() try {
  const std::string text = "hello";
  std::string buffer(64, ' ');

  tern::Context context;
  tern::Worker server(context);
  tern::Worker client(context);
  const tern::Peer peer = client.connect(server.address());

  tern::Request received;
  tern::Request sent;
  require(server.receive({.tag = 7}, buffer, {.request = &received}).status);
  require(client.send(peer, 7, text, {.request = &sent}).status);
  require(client.wait(sent));
  require(server.wait(received));

  const tern::Completion& done = received.result();
  std::cout << buffer.substr(0, done.length) << " from " << to_string(server.address_of(done.peer))
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
