#include <gmock/gmock.h>
#include <malloc.h>

#include "sim/pair.hpp"
#include "sim/random_run.hpp"
#include "sim/run.hpp"

namespace tern::sim {
namespace {

using testing::HasSubstr;

TEST(SimSeeds, EveryRunPasses) {
  Counters total;
  for (std::uint64_t seed = 1; seed <= 1000; ++seed) {
    const Outcome outcome = run_seed(seed);
    ASSERT_EQ(outcome.failure, "") << "see `tern-sim --replay " << seed << "`: " << outcome.setting;
    for (const CounterField& field : counter_fields()) {
      total.*field.value += outcome.counters.*field.value;
    }
  }
  // The runs must reach the rare paths, or they show little.
  for (const auto counter :
       {&Counters::retransmits, &Counters::needless_retransmits, &Counters::tail_probes,
        &Counters::timeouts, &Counters::credit_stalls, &Counters::messages_unexpected,
        &Counters::frames_out_of_order, &Counters::dropped_bad_crc, &Counters::dropped_duplicate,
        &Counters::dropped_no_connection, &Counters::dropped_late, &Counters::remote_accesses,
        &Counters::window_cuts, &Counters::keys_rolled, &Counters::dropped_replayed,
        &Counters::dropped_unauthentic}) {
    EXPECT_GT(total.*counter, 100U);
  }
}

std::vector<test::Buffer> frames_of(std::uint64_t seed) {
  std::vector<test::Buffer> frames;
  run_seed(seed, [&](const Packet& packet) { return frames.push_back(packet.bytes), true; });
  return frames;
}

void fill_free_mbufs(int junk) {
  std::vector<mem::Mbuf> all;
  while (mem::Mbuf mbuf = World::pool().allocate()) {
    std::memset(mbuf.get()->buf_addr, junk, mbuf.get()->buf_len);
    all.push_back(std::move(mbuf));
  }
}

// So no frame carries a pointer, or bytes that nobody wrote.
TEST(SimSeeds, ASeedReplaysExactlyAtOtherAddressesAndInDirtyMemory) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    fill_free_mbufs(0);
    const std::vector<test::Buffer> first = frames_of(seed);
    fill_free_mbufs(0xa5);
    mallopt(M_PERTURB, 0xa5);
    const sim::Run takes_the_addresses(seed, {});
    EXPECT_TRUE(frames_of(seed) == first) << seed;
    mallopt(M_PERTURB, 0);
  }
  EXPECT_FALSE(frames_of(7) == frames_of(8));
}

// What the runs report when data frames are changed behind a sound CRC.
std::string failures_when(const std::function<void(test::Buffer& records)>& tamper) {
  std::string failures;
  for (std::uint64_t seed = 1; seed <= 40 && failures.empty(); seed += 2) {
    failures += run_seed(seed, [&](Packet& packet) {
                  if (test::Buffer body = body_of(packet);
                      is_data(packet) && (header_of(packet).flags & wire::kSealed) == 0) {
                    tamper(body);
                    rewrite(packet, header_of(packet), body);
                  }
                  return true;
                }).failure;
  }
  return failures;
}

bool starts_with_message(const test::Buffer& records) {
  return records[0] == static_cast<std::byte>(wire::RecordType::message) &&
         mem::load<wire::RecordHeader>(records.data()).size > sizeof(wire::MessageRecord);
}

TEST(SimSeeds, TheChecksSeeWrongContent) {
  EXPECT_THAT(failures_when([](test::Buffer& records) {
                if (starts_with_message(records)) {
                  records[sizeof(wire::MessageRecord)] ^= std::byte{1};
                }
              }),
              HasSubstr("wrong content"));
}

TEST(SimSeeds, TheChecksSeeALostMessage) {
  EXPECT_THAT(failures_when([](test::Buffer& records) {
                if (starts_with_message(records)) {
                  records.clear();
                }
              }),
              HasSubstr("never completed"));
}

}  // namespace
}  // namespace tern::sim
