// The provider, through libfabric alone.
#include <gmock/gmock.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <string>
#include <thread>

#include "fabric/station.hpp"

namespace tern::test {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kEverything = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV |
                                      FI_MULTI_RECV | FI_SOURCE | FI_RMA_EVENT;
constexpr std::uint64_t kAnyTag = ~std::uint64_t{0};

class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~Variable() { unsetenv(name_); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

 private:
  const char* name_;
};

// It must be the first, since the EAL cannot be stopped.
TEST(Loading, StartsNothing) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto before = threads();
  EXPECT_TRUE(answer(*hints_for(kEverything)));
  EXPECT_EQ(threads(), before);
}

TEST(Hints, ThatItCannotKeepAreRefused) {
  const auto is_met = [](auto change) {
    const Info hints = hints_for(FI_MSG | FI_RMA | FI_MULTI_RECV);
    change(*hints);
    return answer(*hints) != nullptr;
  };
  EXPECT_TRUE(is_met([](fi_info& of) { of.tx_attr->op_flags = FI_DELIVERY_COMPLETE; }));
  EXPECT_FALSE(is_met([](fi_info& of) { of.tx_attr->op_flags = FI_COMMIT_COMPLETE; }));
  EXPECT_FALSE(is_met([](fi_info& of) { of.caps |= FI_FENCE; }));
  EXPECT_FALSE(is_met([](fi_info& of) { of.ep_attr->mem_tag_format = kAnyTag; }));
  EXPECT_FALSE(is_met([](fi_info& of) { of.tx_attr->msg_order = FI_ORDER_WAW; }));
  EXPECT_FALSE(is_met([](fi_info& of) { of.domain_attr->mr_mode = 0; }));
  EXPECT_FALSE(is_met([](fi_info& of) { of.domain_attr->data_progress = FI_PROGRESS_AUTO; }));
  EXPECT_FALSE(is_met([](fi_info& of) { of.ep_attr->type = FI_EP_MSG; }));
}

class Provider : public testing::Test {
 protected:
  ssize_t send(std::string_view text, std::uint64_t tag, std::uint64_t flags,
               void* context = nullptr) const {
    const iovec piece{const_cast<char*>(text.data()), text.size()};
    const fi_msg_tagged message{&piece, nullptr, 1, to_b, tag, 0, context, 77};
    return fi_tsendmsg(a.endpoint, &message, flags);
  }

  ssize_t receive(std::uint64_t tag, std::uint64_t flags, void* context = nullptr) {
    const iovec piece{buffer.data(), buffer.size()};
    const fi_msg_tagged message{&piece, nullptr, 1, FI_ADDR_UNSPEC, tag, 0, context, 0};
    return fi_trecvmsg(b.endpoint, &message, flags);
  }

  std::string buffer = std::string(8, '-');
  Station a{kEverything, FI_SELECTIVE_COMPLETION};
  Station b{kEverything};
  fi_addr_t to_b = a.insert(b.endpoint);
};

TEST_F(Provider, TaggedAndUntaggedMessagesDoNotMeet) {
  std::string untagged(5, '-');
  const std::array<iovec, 2> halves{{{buffer.data(), 2}, {&buffer[4], 4}}};
  ASSERT_EQ(fi_trecvv(b.endpoint, halves.data(), nullptr, 2, FI_ADDR_UNSPEC, 0, kAnyTag, &a), 0);
  ASSERT_EQ(fi_inject(a.endpoint, "plain", 5, to_b), 0);
  ASSERT_EQ(send("tagged", 9, FI_REMOTE_CQ_DATA), 0);
  Station::Result got = b.next();
  EXPECT_EQ(got.flags, FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA);
  EXPECT_EQ(std::tuple(got.op_context, got.tag, got.data, got.len), std::tuple(&a, 9, 77, 6));
  EXPECT_EQ(got.source, FI_ADDR_NOTAVAIL);
  EXPECT_EQ(buffer, "ta--gged");

  const fi_addr_t to_a = b.insert(a.endpoint);
  ASSERT_EQ(fi_recv(b.endpoint, untagged.data(), 3, nullptr, to_a, nullptr), 0);
  got = b.next();
  EXPECT_EQ(std::tuple(got.err, got.len, got.olen), std::tuple(FI_ETRUNC, 3, 2));
  EXPECT_EQ(untagged, "pla--");
  ASSERT_EQ(send("", 1, 0) | receive(1, 0), 0);
  EXPECT_EQ(b.next().source, to_a);
  EXPECT_TRUE(a.stays_quiet());
  EXPECT_EQ(fi_cntr_read(a.sent), 3U);
  EXPECT_EQ(send("", kAnyTag, 0), -FI_EINVAL);
  EXPECT_EQ(send(std::string(513, 'x'), 0, FI_INJECT), -FI_EMSGSIZE);
  EXPECT_EQ(fi_inject(a.endpoint, "", 0, to_b + 1), -FI_EINVAL);
  EXPECT_EQ(fi_close(&a.queue->fid), -FI_EBUSY);
}

TEST_F(Provider, MessagesArePeekedAtClaimedAndDiscarded) {
  fi_context claim{};
  for (const char* text : {"first", "second", "third"}) {
    ASSERT_EQ(send(text, 1, FI_COMPLETION | FI_DELIVERY_COMPLETE), 0);
    ASSERT_EQ(a.next().err, 0);
  }
  ASSERT_EQ(receive(2, FI_PEEK), 0);
  EXPECT_EQ(b.next().err, FI_ENOMSG);
  ASSERT_EQ(receive(1, FI_PEEK | FI_CLAIM, &claim) | receive(1, FI_PEEK | FI_DISCARD), 0);
  EXPECT_EQ(b.next().len, 5U);
  EXPECT_EQ(b.next().len, 6U);
  ASSERT_EQ(receive(1, 0), 0);
  EXPECT_EQ(b.next().err, 0);
  EXPECT_EQ(buffer, "third---");
  ASSERT_EQ(receive(0, FI_CLAIM, &claim), 0);
  EXPECT_EQ(b.next().op_context, &claim);
  EXPECT_EQ(buffer, "first---");
}

TEST_F(Provider, MatchCompleteWaitsForTheReceiveAndInjectFreesTheBuffer) {
  std::string text = "before";
  ASSERT_EQ(send(text, 1, FI_COMPLETION | FI_MATCH_COMPLETE | FI_INJECT, &text), 0);
  text = "after!";
  EXPECT_TRUE(a.stays_quiet());
  ASSERT_EQ(receive(1, 0), 0);
  EXPECT_EQ(a.next().op_context, &text);
  EXPECT_EQ(b.next().err, 0);
  EXPECT_EQ(buffer, "before--");
}

TEST_F(Provider, ACancellationWritesNoErrorData) {
  ASSERT_EQ(receive(1, 0, &a), 0);
  ASSERT_EQ(fi_cancel(&b.endpoint->fid, &a), 0);
  ASSERT_EQ(fi_cq_read(b.queue, nullptr, 0), -FI_EAVAIL);
  std::string stale = "stale";
  fi_cq_err_entry entry{};
  entry.err_data = stale.data();
  entry.err_data_size = stale.size();
  ASSERT_EQ(fi_cq_readerr(b.queue, &entry, 0), 1);
  EXPECT_EQ(stale, "stale");
  EXPECT_EQ(entry.err_data_size, 0U);
  EXPECT_THAT(fi_cq_strerror(b.queue, entry.prov_errno, entry.err_data, nullptr, 0),
              testing::HasSubstr("cancel"));
}

TEST_F(Provider, CancelLeavesAReceiveThatHasItsMessage) {
  ASSERT_EQ(receive(1, 0, &a), 0);
  EXPECT_EQ(fi_cancel(&b.endpoint->fid, &a), 0);
  EXPECT_EQ(b.next().err, FI_ECANCELED);

  const std::string large(8U << 20U, 'x');
  ASSERT_EQ(send(large, 2, FI_COMPLETION) | send("", 3, 0) | receive(3, 0), 0);
  EXPECT_EQ(b.next().tag, 3U);
  buffer.resize(large.size());
  ASSERT_EQ(receive(2, 0, &a), 0);
  fi_cancel(&b.endpoint->fid, &a);
  EXPECT_EQ(b.next().err | a.next().err, 0);
  EXPECT_TRUE(buffer == large);
}

TEST_F(Provider, AMultiReceiveBufferFillsBeforeLaterReceivesMatch) {
  std::string later(4, '-');
  const std::size_t least = 3;
  ASSERT_EQ(fi_setopt(&b.endpoint->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, 8), 0);
  const iovec whole{buffer.data(), buffer.size()};
  const fi_msg shared{&whole, nullptr, 1, FI_ADDR_UNSPEC, &buffer, 0};
  ASSERT_EQ(fi_recvmsg(b.endpoint, &shared, FI_MULTI_RECV), 0);
  ASSERT_EQ(fi_recv(b.endpoint, nullptr, 0, nullptr, FI_ADDR_UNSPEC, &a), 0);
  ASSERT_EQ(fi_recv(b.endpoint, later.data(), 4, nullptr, FI_ADDR_UNSPEC, &later), 0);
  EXPECT_EQ(fi_cancel(&b.endpoint->fid, &a), 0);
  EXPECT_EQ(b.next().err, FI_ECANCELED);
  for (const char* text : {"aa", "bb", "cc", "dd"}) {
    ASSERT_EQ(fi_inject(a.endpoint, text, 2, to_b), 0);
  }
  for (const std::size_t offset : {0U, 2U, 4U}) {
    const Station::Result got = b.next();
    EXPECT_EQ(got.buf, &buffer[offset]);
    EXPECT_EQ(got.flags, FI_RECV | FI_MSG | (offset == 4 ? FI_MULTI_RECV : 0));
  }
  EXPECT_EQ(b.next().op_context, &later);
  EXPECT_EQ(buffer + later, "aabbcc--dd--");
}

TEST_F(Provider, OneKeyWorksAtEveryEndpointWithinItsRights) {
  std::string memory(100'000, 'm');
  const std::uint64_t key = b.expose(memory.data(), memory.size(), FI_REMOTE_WRITE)->key;
  const std::uint64_t to_read = b.expose(memory.data(), memory.size(), FI_REMOTE_READ)->key;
  const fi_addr_t to_later = a.insert(b.add_endpoint());
  const std::string written(90'000, 'w');
  std::string read(memory.size(), '-');
  ASSERT_EQ(fi_writedata(a.endpoint, written.data(), written.size(), nullptr, 5, to_later, 10'000,
                         key, nullptr),
            0);
  const Station::Result notice = b.next();
  EXPECT_EQ(notice.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
  EXPECT_EQ(notice.data, 5U);
  ASSERT_EQ(fi_read(a.endpoint, read.data(), read.size(), nullptr, to_b, 0, to_read, nullptr), 0);
  EXPECT_EQ(fi_cntr_wait(a.sent, 2, Station::kPatienceMs), 0);
  EXPECT_TRUE(read == std::string(10'000, 'm') + written);

  ASSERT_EQ(fi_inject_write(a.endpoint, "x", 1, to_b, 0, to_read), 0);
  EXPECT_EQ(fi_cntr_wait(a.sent, 3, Station::kPatienceMs), -FI_EAVAIL);
  EXPECT_EQ(a.next().err, FI_EACCES);
  ASSERT_EQ(fi_inject_write(a.endpoint, "x", 1, to_b, 0, key ^ 1U << 20U), 0);
  EXPECT_EQ(a.next().err, FI_ENOKEY);
  EXPECT_EQ(fi_cntr_wait(b.accessed, 2, Station::kPatienceMs), 0);
  EXPECT_EQ(fi_cntr_read(b.accessed), 2U);
}

TEST_F(Provider, AtomicsApplyInOrder) {
  std::array<std::int32_t, 2> words{0, 5};
  const std::uint64_t key = b.expose(words.data(), 8, FI_REMOTE_READ | FI_REMOTE_WRITE)->key;
  const std::int32_t change = -7;
  const std::int32_t expected = -2;
  std::array<std::int32_t, 2> found{};
  ASSERT_EQ(fi_inject_atomic(a.endpoint, &change, 1, to_b, 4, key, FI_INT32, FI_SUM), 0);
  ASSERT_EQ(fi_compare_atomic(a.endpoint, &change, 1, nullptr, &expected, nullptr, found.data(),
                              nullptr, to_b, 4, key, FI_INT32, FI_CSWAP, nullptr),
            0);
  ASSERT_EQ(fi_fetch_atomic(a.endpoint, nullptr, 1, nullptr, &found[1], nullptr, to_b, 4, key,
                            FI_INT32, FI_ATOMIC_READ, nullptr),
            0);
  EXPECT_EQ(fi_cntr_wait(a.sent, 3, Station::kPatienceMs), 0);
  EXPECT_EQ(found, (std::array{-2, -7}));
  EXPECT_EQ(fi_cntr_read(b.accessed), 3U);
  EXPECT_EQ(words, (std::array{0, -7}));
  EXPECT_EQ(fi_inject_atomic(a.endpoint, &change, 1, to_b, 4, key, FI_FLOAT, FI_SUM),
            -FI_EOPNOTSUPP);
}

TEST_F(Provider, APollSetNamesWhatHasNews) {
  fi_poll_attr attributes{};
  fid_poll* set = nullptr;
  std::array<void*, 2> contexts{};
  ASSERT_EQ(fi_poll_open(a.domain, &attributes, &set), 0);
  a.sent->fid.context = &a;
  ASSERT_EQ(fi_poll_add(set, &a.queue->fid, 0) | fi_poll_add(set, &a.sent->fid, 0), 0);
  ASSERT_EQ(send("", 1, 0), 0);
  EXPECT_EQ(fi_poll(set, contexts.data(), 2), 1);
  EXPECT_EQ(contexts[0], &a);
  EXPECT_EQ(fi_poll(set, contexts.data(), 2), 0);
  EXPECT_EQ(fi_close(&set->fid), 0);
  a.close_endpoints();
}

TEST(Failures, ACopiedMessageThatIsLostIsReportedAndTheNextReconnects) {
  const Variable timeout("TERN_PEER_TIMEOUT", "100ms");
  const Station a(FI_MSG);
  Station b(FI_MSG);
  const fi_addr_t gone = a.insert(b.endpoint);
  b.close_endpoints();
  for (int round = 0; round < 2; ++round) {
    ASSERT_EQ(fi_inject(a.endpoint, "x", 1, gone), 0);
    const Station::Result lost = a.next();
    EXPECT_EQ(lost.err, FI_EHOSTUNREACH);
    EXPECT_THAT(fi_cq_strerror(a.queue, lost.prov_errno, lost.err_data, nullptr, 0),
                testing::StartsWith("127.0.0.1:"));
  }
}

TEST(Failures, AreReportedOnceAndAReceiveWaitsForAPeerThatComesBack) {
  const Variable timeout("TERN_PEER_TIMEOUT", "500ms");
  const Station a(FI_MSG | FI_DIRECTED_RECV);
  Station b(FI_MSG);
  const fi_addr_t to_b = a.insert(b.endpoint);
  ASSERT_EQ(fi_getname(&b.endpoint->fid, b.info->src_addr, &b.info->src_addrlen), 0);
  b.close_endpoints();
  std::string message(1000, 'x');
  ASSERT_EQ(fi_send(a.endpoint, message.data(), message.size(), nullptr, to_b, &message), 0);
  EXPECT_EQ(a.next().op_context, &message);
  EXPECT_TRUE(a.stays_quiet());
  EXPECT_EQ(fi_cntr_readerr(a.sent), 1U);

  ASSERT_EQ(fi_recv(a.endpoint, nullptr, 0, nullptr, to_b, nullptr), 0);
  ASSERT_EQ(fi_inject(b.add_endpoint(), "", 0, b.insert(a.endpoint)), 0);
  EXPECT_EQ(a.next().err, 0);
}

TEST_F(Provider, SendsThatCompleteAtOnceDoNotStarveAReceive) {
  ASSERT_EQ(fi_recv(b.endpoint, nullptr, 0, nullptr, FI_ADDR_UNSPEC, &b), 0);
  ASSERT_EQ(fi_inject(a.endpoint, "", 0, to_b), 0);
  const fi_addr_t to_a = b.insert(a.endpoint);
  bool received = false;
  for (int round = 0; round < 3000 && !received; ++round) {
    ASSERT_EQ(fi_tsend(b.endpoint, "", 0, nullptr, to_a, 0, nullptr), 0);
    received = b.next().op_context == &b;
    std::this_thread::sleep_for(1ms);
  }
  EXPECT_TRUE(received);
}

TEST(Threads, MayReceiveWhatAClosingEndpointOfTheirDomainStillSends) {
  const Station station(FI_MSG, FI_SELECTIVE_COMPLETION, FI_THREAD_SAFE);
  fid_ep* sender = nullptr;
  ASSERT_EQ(fi_endpoint(station.domain, station.info.get(), &sender, nullptr), 0);
  ASSERT_EQ(fi_ep_bind(sender, &station.vector->fid, 0) | fi_enable(sender), 0);
  const std::string message(100'000, 'x');
  std::string arrived(message.size(), '-');
  ASSERT_EQ(fi_send(sender, message.data(), message.size(), nullptr,
                    station.insert(station.endpoint), nullptr),
            0);
  const std::jthread closer([&] { fi_close(&sender->fid); });
  std::this_thread::sleep_for(20ms);
  const iovec place{arrived.data(), arrived.size()};
  const fi_msg wanted{&place, nullptr, 1, FI_ADDR_UNSPEC, nullptr, 0};
  ASSERT_EQ(fi_recvmsg(station.endpoint, &wanted, FI_COMPLETION), 0);
  EXPECT_EQ(station.next().err, 0);
  EXPECT_TRUE(arrived == message);
}

TEST(Failures, ASenderThatStopsCallingLosesNothingAndStaysAlive) {
  const Variable timeout("TERN_PEER_TIMEOUT", "1s");
  const Variable faults("TERN_FAULTS", "loss=0.2");
  Station a(FI_MSG);
  Station b(FI_MSG | FI_DIRECTED_RECV);
  const fi_addr_t to_b = a.insert(b.endpoint);
  const fi_addr_t to_a = b.insert(a.endpoint);
  const std::array<char, 500> message{};
  const auto send_all = [&] {
    for (int i = 0; i < 100; ++i) {
      ASSERT_EQ(fi_inject(a.endpoint, message.data(), message.size(), to_b), 0);
    }
  };
  const auto receive_all = [&] {
    for (int i = 0; i < 100; ++i) {
      ASSERT_EQ(fi_recv(b.endpoint, nullptr, 0, nullptr, to_a, nullptr), 0);
      ASSERT_EQ(b.next().olen, message.size());
    }
  };
  send_all();
  receive_all();
  ASSERT_EQ(fi_recv(b.endpoint, nullptr, 0, nullptr, to_a, nullptr), 0);
  std::this_thread::sleep_for(1500ms);
  EXPECT_TRUE(b.stays_quiet());
  ASSERT_EQ(fi_inject(a.endpoint, "", 0, to_b), 0);
  EXPECT_EQ(b.next().err, 0);
  send_all();
  a.close_endpoints();
  receive_all();
}

TEST(Threads, ShareAnEndpointAndAQueueWhenAsked) {
  constexpr std::uint64_t kThreads = 4;
  constexpr std::uint64_t kEach = 300;
  Station station(FI_TAGGED, FI_SELECTIVE_COMPLETION, FI_THREAD_SAFE);
  const fi_addr_t self = station.insert(station.endpoint);
  std::vector<std::uint64_t> arrived(kThreads * kEach);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (std::uint64_t first = 0; first < arrived.size(); first += kEach) {
    threads.emplace_back([&, first] {
      for (std::uint64_t number = first; number < first + kEach; ++number) {
        const iovec place{&arrived[number], 8};
        // Without FI_MSG, tags have all 64 bits.
        const fi_msg_tagged wanted{&place, nullptr, 1, FI_ADDR_UNSPEC, ~number, 0, nullptr, 0};
        ASSERT_EQ(fi_trecvmsg(station.endpoint, &wanted, FI_COMPLETION), 0);
        ASSERT_EQ(fi_tinject(station.endpoint, &number, 8, self, ~number), 0);
        ASSERT_EQ(station.next().err, 0);
      }
    });
  }
  threads.clear();
  std::vector<std::uint64_t> expected(arrived.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(arrived, expected);
}

}  // namespace
}  // namespace tern::test
