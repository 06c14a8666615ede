#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <functional>

#include "sim/frames.hpp"
#include "sim/world.hpp"
#include "support/printing.hpp"

namespace tern::sim {

inline constexpr std::size_t kMebibyte = 1U << 20U;

/// A fixture for scripted scenarios between nodes `a` and `b`.
class Pair : public testing::Test {
 protected:
  explicit Pair(std::uint16_t max_frame = 1472, std::size_t rails = 1)
      : a(world.add_node(small_options(), max_frame, rails)),
        b(world.add_node(small_options(), max_frame, rails)) {}
  void TearDown() override;

  /// Starts a node over, with other options.
  void restart(Node& node, const transport::Options& options = small_options());

  static Peer connect(Node& from, const Node& to);

  /// These return the operation's `user`. A message's content follows from its tag.
  std::uint64_t send(Node& from, const Node& to, std::size_t size, Tag tag = 1);
  std::uint64_t receive(Node& at, std::size_t size, Tag tag = 1, Peer from = kAnyPeer);
  std::uint64_t flush(Node& at, Peer peer);
  std::uint64_t close(Node& at, Peer peer = kAnyPeer, CloseMode mode = CloseMode::drain);

  /// Runs until the operation completes; the test fails if that takes longer than `limit`.
  Completion await(Node& node, std::uint64_t user, Duration limit = 60s);
  Status status_of(Node& node, std::uint64_t user) { return await(node, user).status; }
  void expect_message(Node& at, std::uint64_t receive, std::size_t size, Tag tag = 1);

  /// Sends a message and sees it arrive. Returns how long that took.
  Duration transfer(Node& from, Node& to, std::size_t size);

  /// Drops the next `count` frames that `which` picks.
  void drop_next(int count, const std::function<bool(const Packet&)>& which);

  std::deque<test::Buffer> buffers;
  World world{1};
  Node& a;
  Node& b;
};

}  // namespace tern::sim
