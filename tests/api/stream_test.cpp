#include <algorithm>
#include <string>

#include "api/two_workers.hpp"

namespace tern::test {
namespace {

class Streams : public TwoWorkers {
 protected:
  void SetUp() override {
    open();
    to_a = b().connect(a().address());
  }

  Status write(const std::string& text) {
    return finish(a(), [&](const Options& o) { return a().stream_send(to_b, text, o); }).status;
  }

  std::pair<Status, std::string> read(std::size_t room, StreamWait wait = {}) {
    std::string text(room, ' ');
    const Completion done =
        finish(b(), [&](const Options& o) { return b().stream_receive(to_a, text, wait, o); });
    return {done.status, text.substr(0, done.length)};
  }

  static std::pair<Status, std::string> got(const char* text, Status status = Status::ok) {
    return {status, text};
  }

  Peer to_a{};
};

TEST_P(Streams, ReceivesCutTheBytesAsTheyAsk) {
  write("abc");
  write("defghij");
  EXPECT_EQ(read(2), got("ab"));
  EXPECT_EQ(read(9, {.element_bytes = 3}), got("cdefgh"));
  EXPECT_EQ(read(100), got("ij"));

  std::string whole(6, ' ');
  TestRequest waiting(b());
  accept(b().stream_receive(to_a, whole, {.all = true}, waiting));
  write("1234");
  EXPECT_EQ(b().wait(waiting, 5ms), Status::try_again);
  write("567");
  EXPECT_EQ(waiting.status(), Status::ok);
  EXPECT_EQ(whole, "123456");
  EXPECT_EQ(read(1), got("7"));
}

TEST_P(Streams, AHalfCloseEndsOneDirectionOnly) {
  write("abcde");
  accept(a().stream_close(to_b));
  EXPECT_EQ(write("more"), Status::stream_closed);
  EXPECT_EQ(read(8, {.element_bytes = 4}), got("abcd"));
  EXPECT_EQ(read(8, {.element_bytes = 4}), got("e", Status::truncated));
  EXPECT_EQ(read(8), got("", Status::end_of_stream));

  const std::string answer = "yes";
  std::string arrived(3, ' ');
  accept(b().stream_send(to_a, answer, {.level = Level::reusable}));
  finish(a(), [&](const Options& o) { return a().stream_receive(to_b, arrived, {}, o); });
  EXPECT_EQ(arrived, answer);
  a().close();
  EXPECT_EQ(read(8), got("", Status::end_of_stream));
}

TEST_P(Streams, ALostConnectionIsAnErrorEvenIfAnotherFollows) {
  write("old");
  ASSERT_EQ(a().close(to_b, CloseMode::force), Status::ok);
  a().await(0);
  a().connect(b().address());
  write("new");
  EXPECT_EQ(read(100), got("old"));
  EXPECT_EQ(read(100), got("", Status::peer_closed));
  a().close();
  EXPECT_EQ(read(100, {.all = true}), got("new", Status::peer_closed));
}

TEST_P(Streams, AnEndIsSeenEvenIfAnotherStreamFollows) {
  write("old");
  accept(a().stream_close(to_b, {.user = 1}));
  ASSERT_EQ(a().close(to_b), Status::ok);
  a().await(0);
  a().connect(b().address());
  write("new");
  EXPECT_EQ(read(6, {.all = true}), got("old"));
  EXPECT_EQ(read(6), got("", Status::end_of_stream));
  EXPECT_EQ(read(6), got("new"));
}

TEST_P(Streams, TinyWritesThatNobodyReadsKeepToTheWindow) {
  const std::string byte = "x";
  for (int i = 0; i < 50'000; ++i) {
    accept(a().stream_send(to_b, byte));
  }
  for (int i = 0; i < 32'768; ++i) {
    ASSERT_EQ(a().status_of(0), Status::ok);
  }
  transfer(10);
  EXPECT_EQ(b().counters().eager_bytes_held, 4U << 20U);
  a().close(CloseMode::force);
}

TEST_P(Streams, BorrowsWhoseRequestsHaveGoneLeaveNoLoans) {
  for (std::size_t i = 0; i < 2 * kMaxLoans; ++i) {
    Request request;
    accept(b().stream_borrow(to_a, {.request = &request}));
    b().release(request);
    accept(a().stream_send(to_b, messages.emplace_back(1), {.level = Level::reusable}));
    serve([&](const Options& o) { return a().flush(to_b, o); });
    b().poll();
  }
}

TEST_P(Streams, BytesCanBeReadInPlaceWhileMessagesPassAnUnreadStream) {
  const Buffer bytes = pattern(9'000'000, 1);
  TestRequest send(a());
  accept(a().stream_send(to_b, bytes, send));
  transfer(10'000);
  EXPECT_EQ(a().wait(send, 20ms), Status::try_again);
  for (std::span rest = bytes; !rest.empty() && !HasFailure(); a().poll()) {
    const Completion piece =
        finish(b(), [&](const Options& o) { return b().stream_borrow(to_a, o); });
    ASSERT_EQ(piece.status, Status::ok);
    EXPECT_TRUE(std::ranges::equal(piece.borrowed(), rest.first(piece.length)));
    EXPECT_EQ(b().release(piece.loan()), Status::ok);
    rest = rest.subspan(piece.length);
  }
  EXPECT_EQ(send.status(), Status::ok);
}

INSTANTIATE_TEST_SUITE_P(, Streams, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
