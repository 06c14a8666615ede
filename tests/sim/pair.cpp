#include "sim/pair.hpp"

#include <algorithm>

namespace tern::sim {

void Pair::TearDown() {
  world.network.tap = {};
  for (Node* node : {&a, &b}) {
    if (node->endpoint != nullptr) {
      await(*node, close(*node, kAnyPeer, CloseMode::force));
      EXPECT_EQ(node->endpoint->objects_in_use(), 0U);
    }
  }
  world.run_for(1ms);
  for (SimLink* link : a.links) {
    link->free_sent();
  }
  EXPECT_EQ(World::mbufs_in_use(), 0U);
}

void Pair::restart(Node& node, const transport::Options& options) {
  World::kill(node);
  world.start(node, options);
}

Peer Pair::connect(Node& from, const Node& to) {
  const auto [status, peer] = from.endpoint->connect(to.address());
  EXPECT_EQ(status, Status::ok);
  return peer;
}

std::uint64_t Pair::send(Node& from, const Node& to, std::size_t size, Tag tag) {
  const std::uint64_t user = buffers.size();
  const Send message{connect(from, to), tag, buffers.emplace_back(test::pattern(size, tag)), user};
  from.endpoint->send({&message, 1});
  return user;
}

std::uint64_t Pair::receive(Node& at, std::size_t size, Tag tag, Peer from) {
  const std::uint64_t user = buffers.size();
  const Receive wanted{from, tag, kExactTag, buffers.emplace_back(size), user};
  at.endpoint->receive({&wanted, 1});
  return user;
}

std::uint64_t Pair::flush(Node& at, Peer peer) {
  EXPECT_TRUE(peer != kAnyPeer || at.endpoint->reserve_flush_of_all());
  buffers.emplace_back();
  at.endpoint->start({.kind = OperationKind::flush, .peer = peer, .user = buffers.size() - 1},
                     nullptr);
  return buffers.size() - 1;
}

std::uint64_t Pair::close(Node& at, Peer peer, CloseMode mode) {
  buffers.emplace_back();
  at.endpoint->start({.kind = OperationKind::close,
                      .peer = peer,
                      .subject = static_cast<std::uint64_t>(mode),
                      .user = buffers.size() - 1},
                     nullptr);
  return buffers.size() - 1;
}

Completion Pair::await(Node& node, std::uint64_t user, Duration limit) {
  std::size_t at = 0;
  const auto found = [&] {
    while (at < node.completions.size() && node.completions[at].user != user) {
      ++at;
    }
    return at < node.completions.size();
  };
  if (!world.run_until(found, limit)) {
    ADD_FAILURE() << "operation " << user << " did not complete";
    return {.status = Status::try_again};
  }
  return node.completions[at];
}

void Pair::expect_message(Node& at, std::uint64_t receive, std::size_t size, Tag tag) {
  const Completion done = await(at, receive);
  EXPECT_EQ(done.status, Status::ok);
  EXPECT_EQ(done.length, size);
  EXPECT_TRUE(buffers[receive] == test::pattern(size, tag));
}

Duration Pair::transfer(Node& from, Node& to, std::size_t size) {
  const Time start = world.now();
  const std::uint64_t sent = send(from, to, size);
  expect_message(to, receive(to, size), size);
  const Duration taken = world.now() - start;
  EXPECT_EQ(status_of(from, sent), Status::ok);
  return taken;
}

void Pair::drop_next(int count, const std::function<bool(const Packet&)>& which) {
  world.network.tap = [count, which](const Packet& packet) mutable {
    return !which(packet) || count-- <= 0;
  };
}

}  // namespace tern::sim
