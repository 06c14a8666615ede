#include <gmock/gmock.h>
#include <rte_launch.h>
#include <rte_malloc.h>

#include <functional>

#include "api/two_workers.hpp"

namespace tern::test {
namespace {

using testing::HasSubstr;

using test::error_from;

std::string error_from(const Config& config) {
  return error_from([&] { const Context context(config); });
}

TEST(Startup, SettingsTakeUnits) {
  Settings settings;
  settings.set("peer_timeout", "1500ms");
  settings.set("eager_budget", "2G");
  EXPECT_EQ(settings.peer_timeout, 1500ms);
  EXPECT_EQ(settings.eager_budget, 2ULL << 30U);
}

TEST(Startup, ABadSettingIsNamed) {
  const auto setting = [](const char* key, const char* value) {
    return error_from([&] { Settings().set(key, value); });
  };
  EXPECT_EQ(
      setting("peer_timeout", "2"),
      "setting peer_timeout must be a whole number with a unit from 10ms to 86400s, not \"2\"");
  EXPECT_THAT(setting("window_frames", "1000"), HasSubstr("power of two from 64 to 32K"));
  EXPECT_THAT(setting("max_peers", "99999999999999G"), HasSubstr("max_peers"));
  EXPECT_THAT(setting("peer\ntimeout", "2s"),
              HasSubstr("\"peer\\ntimeout\"; did you mean peer_timeout?"));
  EXPECT_THAT(setting("colour", "2s"), HasSubstr("the settings are peer_timeout, close_timeout"));
  EXPECT_THAT(error_from(Config{.settings = {.max_peers = 0}}), HasSubstr("max_peers"));
  EXPECT_THAT(error_from(Config{.settings = {.peer_timeout = -1s}}), HasSubstr("peer_timeout"));
}

TEST(Startup, ABadLinkIsNamed) {
  const RingPortPair ports;
  for (const auto& [link, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "write udp:IP, ethdev:"},
           {"tcp:1.2.3.4", "write udp:IP, ethdev:"},
           {"udp:127.0.0.1;", "write udp:IP, ethdev:"},
           {"udp:127.0.0.1;udp:127.0.0.1", "each rail needs a host address of its own"},
           {"udp:127.0.0.1;udp:0.0.0.0", "each rail needs a host address of its own"},
           {";;;;", "at most 4 rails"},
           {"udp:203.0.113.77", "use an address that `ip address` lists"},
           {"udp:[::1],mtu=1100", "mtu must be a number from 1280 to 9000"},
           {"udp:127.0.0.1,dscp=64", "dscp must be a number from 0 to 63"},
           {"verbs:127.0.0.1", "`rdma link add rxe0 type rxe netdev NAME`"},
           {"ethdev:0,ip=10.0.0.1/24,gw=10.0.0.1", "other than ip"},
           {"ethdev:0,ip=10.0.0.127/25", "broadcast address"},
           {"ethdev:0,ip=10.0.0.1/24,vlan=4095", "vlan must be a number from 1 to 4094"},
           {"ethdev:0,ip=10.0.0.1/24,offloads=no", "offloads must be on or off"},
           {"ethdev:0,ip=10.0.0.1/24,queue=0", "unknown option \"queue\""},
           {"ethdev:0,ip=2001:db8::1/64,gw=10.0.0.2", "gw must be an address within"},
           {"guest:0,ip=10.0.0.1/24", "give pool= the name of the application's"},
           {"udp:localhost", "\"localhost\" is not an IPv4 or IPv6 address"},
           {"udp:127.0.0.1,mtu=100", "mtu must be a number from 1028 to 9000"},
           {"udp:127.0.0.1,speed=9", "unknown option \"speed\""},
           {"udp:127.0.0.1,mtu", "\"mtu\" is not KEY=VALUE"},
           {"ethdev:0", "needs ip=A.B.C.D/N"},
           {"ethdev:0,ip=10.0.0.1/33", "needs ip=A.B.C.D/N"},
           {"ethdev:0,ip=10.0.0.1/24,gw=10.0.1.1", "gw must be an address within"},
           {"ethdev:17,ip=10.0.0.1/24", "no DPDK port \"17\"; the ports are 0 (net_ring"}}) {
    EXPECT_THAT(error_from(Config{.link = link}), HasSubstr(message));
  }
  EXPECT_THAT(error_from(Config{.link = ports.link(0), .settings = {.engines = 2}}),
              HasSubstr("engines=2 needs as many queue pairs, and it has 1"));
  const Context first({.link = ports.link(0)});
  EXPECT_THAT(error_from(Config{.link = ports.link(0)}), HasSubstr("in use by another context"));
}

TEST(Startup, BadAddressesAndFaultsAreNamed) {
  EXPECT_EQ(to_string(Address::parse("10.1.2.3")), "10.1.2.3:8376");
  for (const char* text : {"2001:db8::1", "[2001:db8::1]", "[2001:DB8:0::1]:8376"}) {
    EXPECT_EQ(to_string(Address::parse(text)), "[2001:db8::1]:8376");
  }
  for (const char* text : {"[::1", "[::1]:", "[::1]7", "[10.1.2.3]:1", "::1::2", "", "10.1.2",
                           "10.1.2.3:", "10.1.2.3:0", "10.1.2.3:65536", "host:1"}) {
    EXPECT_THAT(error_from([&] { Address::parse(text); }),
                HasSubstr(text + std::string("\" is not")));
  }
  EXPECT_EQ(Faults::parse("dup=0.25,seed=7").duplicate, 0.25);
  EXPECT_THAT(error_from([] { Faults::parse("loss=1%"); }),
              HasSubstr("loss must be a number from 0 to 1"));
  EXPECT_THAT(error_from([] { Faults::parse("loss=nan"); }), HasSubstr("loss must be"));
  EXPECT_THAT(error_from(Config{.faults = {.loss = 2}}), HasSubstr("faults"));
}

TEST(Startup, TheModeFollowsTheSpareLcore) {
  EXPECT_EQ(Context().mode(), Mode::dedicated);
  std::atomic<bool> release = false;
  const auto occupy = [](void* flag) {
    return static_cast<std::atomic<bool>*>(flag)->wait(false), 0;
  };
  EXPECT_EQ(Context({.settings = {.engines = 3}}).mode(), Mode::inlined);
  EXPECT_THAT(error_from(Config{.mode = Mode::dedicated, .settings = {.engines = 3}}),
              HasSubstr("has 2 of 3: give the EAL more, as with `-l 0-3`"));
  ASSERT_EQ(rte_eal_mp_remote_launch(occupy, &release, SKIP_MAIN), 0);
  EXPECT_EQ(Context().mode(), Mode::inlined);
  EXPECT_THAT(error_from(Config{.mode = Mode::dedicated}), HasSubstr("needs an idle lcore"));
  EXPECT_THAT(error_from(Config{.engine_lcore = 1}), HasSubstr("lcore 1 is busy"));
  EXPECT_THAT(error_from(Config{.engine_lcore = 9}), HasSubstr("9 is not one of"));
  release = true;
  release.notify_all();
  rte_eal_mp_wait_lcore();
}

TEST(Startup, ASecondEalIsRefused) {
  EXPECT_THAT(error_from([] { const Eal second; }), HasSubstr("only once"));
}

TEST(Startup, ClosingGivesAllDpdkMemoryBack) {
  const auto allocated = [] {
    rte_malloc_socket_stats stats{};
    rte_malloc_get_socket_stats(0, &stats);
    return stats.alloc_count;
  };
  const auto open_and_close = [] {
    const RingPortPair ports;
    Context left({.link = ports.link(0)});
    Context right({.link = ports.link(1)});
    TestWorker a(left);
    const TestWorker b(right);
    ASSERT_EQ(a.send({a.connect(b.address())}), Status::ok);
    EXPECT_EQ(a.status_of(0), Status::ok);
  };
  open_and_close();
  const unsigned before = allocated();
  open_and_close();
  EXPECT_EQ(allocated(), before);
}

}  // namespace
}  // namespace tern::test
