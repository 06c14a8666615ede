// Two workers in one process exchange a message over kernel UDP. For a DPDK port, pass a Config
// with .link = "ethdev:0,ip=10.0.0.1/24".
#include <array>
#include <iostream>
#include <string_view>

#include <tern/tern.hpp>

int main() try {
  tern::Context context;
  tern::Worker server(context);
  tern::Worker client(context);
  const tern::Peer peer = client.connect(server.address());

  const tern::Tag tag = 7;
  const std::string_view text = "hello";
  std::array<char, 64> buffer{};
  if (server.receive({.tag = tag, .buffer = as_writable_bytes(std::span(buffer))}) !=
          tern::Status::ok ||
      client.send({.to = peer, .tag = tag, .data = as_bytes(std::span(text))}) !=
          tern::Status::ok) {
    return 1;
  }

  tern::Completion done;
  for (tern::Worker* worker : {&client, &server}) {
    if (worker->wait({&done, 1}) != 1 || done.status != tern::Status::ok) {
      std::cerr << worker->explain(done) << '\n';
      return 1;
    }
  }
  std::cout << std::string_view(buffer.data(), done.length) << " from "
            << to_string(server.address_of(done.peer)) << '\n';
} catch (const tern::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
