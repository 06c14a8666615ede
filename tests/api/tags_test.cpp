// Matching, and datatypes.
#include <algorithm>
#include <array>
#include <deque>
#include <list>
#include <random>

#include "api/two_workers.hpp"
#include "support/scattered.hpp"

namespace tern::test {
namespace {

using Tags = TwoWorkers;

TEST_P(Tags, PlainAndOtherReceivesMatchInTheOrderPosted) {
  open();
  constexpr std::size_t kCount = 300;
  std::vector<std::uint64_t> numbers(kCount);
  std::vector<std::uint64_t> got(kCount, kCount);
  std::deque<TestRequest> requests;
  for (std::size_t i = 0; i < kCount; ++i) {
    const auto buffer = std::span(got).subspan(i, 1);
    if (i % 70 == 69) {
      // The messages have to pass this one.
      ASSERT_EQ(b().receive({kAnyPeer, 2, kExactTag, {}, kCount}), Status::ok);
    }
    if (i % 50 < 3 && i < 200) {
      accept(b().receive({kAnyPeer, 1}, buffer, requests.emplace_back(b())));
    } else {
      ASSERT_EQ(b().receive({kAnyPeer, 1, kExactTag, std::as_writable_bytes(buffer), i}),
                Status::ok);
    }
  }
  for (std::size_t i = 0; i < kCount; ++i) {
    numbers[i] = i;
    accept(a().send(to_b, 1, std::span(numbers).subspan(i, 1), {.user = i}));
  }
  for (std::size_t i = 0; i < kCount; ++i) {
    EXPECT_EQ(a().await(i).length, sizeof numbers[i]);
  }
  EXPECT_EQ(b().status_of(kCount - 1), Status::ok);
  EXPECT_EQ(got, numbers);
}

// Matching as two plain lists, run beside the real thing.
class ModelledProgram {
 public:
  ModelledProgram(TestWorker& receiver, std::array<TestWorker*, 2> senders, std::uint64_t seed)
      : receiver_(receiver), senders_(senders), random_(seed) {}

  void run() {
    for (int step = 0; step < 150 && !testing::Test::HasFailure(); ++step) {
      const std::uint64_t choice = random_() % 10;
      if (choice < 4) {
        send();
      } else if (choice < 7) {
        post(random_match());
      } else {
        choice == 7 ? cancel() : look(choice == 9);
      }
    }
    while (!posted_.empty()) {
      cancel();
    }
    while (!unexpected_.empty()) {
      post({.mask = kAnyTag});
    }
    for (TestRequest& send : sends_) {
      EXPECT_EQ(send.status(), Status::ok);
    }
  }

 private:
  struct Message {
    Peer source;
    Tag tag;
    std::uint64_t number;
    Buffer bytes;
  };

  struct Posted {
    Posted(Worker& worker, const Match& wanted) : match(wanted), request(worker) {}
    Match match;
    Buffer buffer = Buffer(kLargest);
    TestRequest request;
  };

  static constexpr std::size_t kLargest = 40'000;

  static bool fits(const Match& match, const Message& message) {
    return ((match.tag ^ message.tag) & match.mask) == 0 &&
           (match.from == kAnyPeer || match.from == message.source);
  }

  Tag random_tag() { return (random_() % 2) << 60U | random_() % 3; }

  Match random_match() {
    const std::array masks{kExactTag, kExactTag, kAnyTag, Tag{1} << 60U};
    const Peer from =
        random_() % 2 == 0 ? kAnyPeer : receiver_.connect(senders_.at(random_() % 2)->address());
    return {from, random_tag(), masks.at(random_() % masks.size())};
  }

  static void expect(const Completion& done, const Message& message) {
    EXPECT_EQ(done.status, Status::ok);
    EXPECT_EQ(std::tuple(done.peer, done.tag, done.value, done.length),
              std::tuple(message.source, message.tag, message.number, message.bytes.size()));
  }

  static void expect(Posted& receive, const Message& message) {
    receive.request.status();
    expect(receive.request.result(), message);
    EXPECT_TRUE(
        std::ranges::equal(std::span(receive.buffer).first(message.bytes.size()), message.bytes));
  }

  void send() {
    TestWorker& sender = *senders_.at(random_() % 2);
    const Peer peer = sender.connect(receiver_.address());
    const std::size_t size = std::array{0UL, 8UL, 5000UL, kLargest}.at(random_() % 4);
    const Message& message =
        messages_.emplace_back(Message{receiver_.connect(sender.address()), random_tag(),
                                       messages_.size(), pattern(size, random_())});
    accept(
        sender.send(peer, message.tag, message.bytes,
                    {.request = &sends_.emplace_back(sender), .immediate_data = message.number}));
    // An access is refused only after the message before it has been matched or queued.
    EXPECT_EQ(finish(sender, [&](const Options& o) { return sender.get({peer}, {}, o); }).status,
              Status::bad_key);
    const auto taker =
        std::ranges::find_if(posted_, [&](const Posted& one) { return fits(one.match, message); });
    if (taker == posted_.end()) {
      unexpected_.push_back(&message);
    } else {
      expect(*taker, message);
      posted_.erase(taker);
    }
  }

  auto first_fitting(const Match& match) {
    return std::ranges::find_if(unexpected_, [&](const Message* one) { return fits(match, *one); });
  }

  void post(const Match& match) {
    Posted& receive = posted_.emplace_back(receiver_, match);
    accept(receiver_.receive(match, receive.buffer, receive.request));
    std::ignore = receiver_.counters();
    if (const auto found = first_fitting(match); found != unexpected_.end()) {
      expect(receive, **found);
      unexpected_.erase(found);
      posted_.pop_back();
    }
  }

  void cancel() {
    if (!posted_.empty()) {
      const auto victim =
          std::next(posted_.begin(), static_cast<std::ptrdiff_t>(random_() % posted_.size()));
      EXPECT_EQ(receiver_.cancel(victim->request), Status::ok);
      EXPECT_EQ(victim->request.status(), Status::cancelled);
      posted_.erase(victim);
    }
  }

  void look(bool claims) {
    const Match match = random_match();
    const Completion seen = finish(receiver_, [&](const Options& o) {
      return claims ? receiver_.claim(match, o) : receiver_.probe(match, o);
    });
    const auto found = first_fitting(match);
    if (found == unexpected_.end()) {
      EXPECT_EQ(seen.status, Status::no_match);
      return;
    }
    expect(seen, **found);
    if (claims && random_() % 2 == 0) {
      EXPECT_EQ(
          finish(receiver_, [&](const Options& o) { return receiver_.discard(seen.claim(), o); })
              .status,
          Status::ok);
    } else if (claims) {
      Posted receive(receiver_, match);
      accept(receiver_.receive_claimed(seen.claim(), receive.buffer, receive.request));
      expect(receive, **found);
    }
    if (claims) {
      unexpected_.erase(found);
    }
  }

  TestWorker& receiver_;
  std::array<TestWorker*, 2> senders_;
  std::mt19937_64 random_;
  std::deque<Message> messages_;
  std::deque<TestRequest> sends_;
  std::list<const Message*> unexpected_;
  std::list<Posted> posted_;
};

TEST_P(Tags, RandomProgramsAgreeWithAPlainModel) {
  open({.caretaker_tick = 100us}, {.loss = 0.02, .reorder = 0.05});
  for (std::uint64_t seed = 1; seed <= 12; ++seed) {
    SCOPED_TRACE(seed);
    ModelledProgram(b(), {&a(), &b()}, seed).run();
  }
}

TEST_P(Tags, SmallAndLargeMessagesMatchInOrderUnderReordering) {
  open({}, {.loss = 0.01, .reorder = 0.3});
  std::vector<Buffer> arrived(20, Buffer(1'000'000));
  for (std::uint64_t i = 0; i < arrived.size(); ++i) {
    messages.push_back(pattern(i % 2 == 0 ? 8 : 1'000'000, i));
    ASSERT_EQ(a().send({to_b, 3, messages.back()}), Status::ok);
    ASSERT_EQ(b().receive({kAnyPeer, 3, i % 3 == 0 ? kAnyTag : kExactTag, arrived[i], i}),
              Status::ok);
  }
  for (std::uint64_t i = 0; i < arrived.size(); ++i) {
    arrived[i].resize(b().await(i).length);
    EXPECT_EQ(a().status_of(0), Status::ok);
  }
  EXPECT_TRUE(std::ranges::equal(arrived, messages));
}

TEST_P(Tags, AMessageBehindAHundredThousandOthersCanBeReceivedFirst) {
  open();
  for (std::size_t left = 100'000; left != 0; b().poll(), a().poll()) {
    left -= a().inject(std::vector<Send>(std::min<std::size_t>(left, 500), {to_b, 1})).count;
  }
  transfer(8);
  EXPECT_EQ(b().counters().eager_bytes_held, 100'000U * 128);
}

TEST_P(Tags, ASynchronousSendWaitsForItsReceive) {
  open();
  for (const std::size_t size : {0U, 20'000U, 200'000U}) {
    const Buffer message(size);
    TestRequest send(a());
    accept(a().send(to_b, 1, message, {.request = &send, .level = Level::matched}));
    transfer(1);
    EXPECT_EQ(a().wait(send, 5ms), Status::try_again);
    ASSERT_EQ(b().receive({.tag = 1}), Status::ok);
    EXPECT_EQ(send.status(), Status::ok);
    EXPECT_FALSE(b().await(0).has_immediate_data);
  }
}

class Datatypes : public TwoWorkers {
 protected:
  using Form = Scattered::Form;

  void SetUp() override {
    open({.caretaker_tick = 100us}, {.loss = 0.02, .reorder = 0.05});
    device = a().register_memory_kind(Scattered::kDeviceCopier);
    ASSERT_EQ(b().register_memory_kind(Scattered::kDeviceCopier), device);
  }

  std::pair<Status, Status> move(const Layout& from, const Layout& to) {
    TestRequest send(a());
    TestRequest receive(b());
    accept(b().receive({.tag = 1}, to, receive));
    accept(a().send(to_b, 1, from, {.request = &send, .level = Level::matched}));
    if (send.status() == Status::datatype_failed && send.result().delivery == Delivery::not_sent) {
      b().cancel(receive);
    }
    return {send.status(), receive.status()};
  }

  MemoryKind device{};
};

TEST_P(Datatypes, AnyLayoutReachesAnyOther) {
  for (unsigned mix = 0; mix < Scattered::kForms * Scattered::kForms; ++mix) {
    for (const std::size_t size : {0U, 24U, 9000U, 100'800U}) {
      const Scattered from(pattern(size, mix), static_cast<Form>(mix / Scattered::kForms), device);
      const Scattered to(Buffer(size), static_cast<Form>(mix % Scattered::kForms), device);
      ASSERT_EQ(move(from.layout(), to.layout()), std::pair(Status::ok, Status::ok));
      EXPECT_TRUE(to.content() == from.content() && to.gaps_are_intact()) << mix << ' ' << size;
      EXPECT_EQ(from.starts + to.starts, from.finishes + to.finishes);
    }
  }
}

TEST_P(Datatypes, AMillionVectorsMeetANegativeStride) {
  const Buffer message = pattern(1'000'000, 1);
  std::vector<iovec> vectors;
  vectors.reserve(message.size());
  for (const std::byte& byte : message) {
    vectors.push_back({const_cast<std::byte*>(&byte), 1});
  }
  Buffer reversed(message.size());
  ASSERT_EQ(
      move(Layout::vectors(vectors), Layout::strided(&reversed.back(), reversed.size(), 1, -1)),
      std::pair(Status::ok, Status::ok));
  EXPECT_TRUE(std::ranges::equal(std::views::reverse(reversed), message));
}

TEST_P(Datatypes, APackersFailureReachesBothRequests) {
  for (const std::size_t size : {20'000U, 200'000U}) {
    Scattered faulty(Buffer(size), Form::packed, device);
    Buffer plain(size);
    faulty.fail_at = size - 1;
    EXPECT_EQ(move(faulty.layout(), Target(plain)),
              std::pair(Status::datatype_failed, Status::abandoned));
    EXPECT_EQ(move(Source(plain), faulty.layout()),
              std::pair(Status::abandoned, Status::datatype_failed));
    faulty.fail_at = Scattered::kFailAtStart;
    EXPECT_EQ(move(faulty.layout(), Target(plain)),
              std::pair(Status::datatype_failed, Status::cancelled));
    EXPECT_EQ(std::pair(faulty.starts, faulty.finishes), std::pair(2U, 2U));
  }
  transfer(100);
}

INSTANTIATE_TEST_SUITE_P(, Tags, every_variant(), name_of);
INSTANTIATE_TEST_SUITE_P(, Datatypes, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
