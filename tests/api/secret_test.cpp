#include "api/two_workers.hpp"
#include "support/text_file.hpp"

namespace tern::test {
namespace {

Secret read_key_file(std::string_view content) {
  return Secret::from_file(TextFile(content).path());
}

using Secrets = TwoWorkers;

TEST_P(Secrets, MessagesOfEverySizeCrossABadNetwork) {
  secrets = {Secret(pattern(32, 1)), Secret(pattern(32, 1))};
  open({}, {.loss = 0.03, .duplicate = 0.03, .reorder = 0.03, .corrupt = 0.03});
  for (const std::size_t size : {0U, 1U, 1407U, 1408U, 1409U, 32'768U, 3'000'001U}) {
    transfer(size);
  }
  EXPECT_GT(b().counters().dropped_unauthentic, 0U);
  EXPECT_GT(b().counters().dropped_replayed, 0U);
}

TEST_P(Secrets, ADifferentOneIsANamedError) {
  secrets = {Secret(pattern(32, 1)), Secret(pattern(32, 2))};
  open();
  ASSERT_EQ(a().send({to_b}), Status::ok);
  const Completion failed = a().await(0);
  EXPECT_EQ(failed.status, Status::secret_mismatch);
  EXPECT_EQ(b().counters().connections_opened, 0U);
}

TEST_P(Secrets, ATextKeyIsTheSameHoweverItWasSaved) {
  const std::string_view clean = "0123456789abcdef\n0123456789abcdef";
  secrets = {Secret(std::as_bytes(std::span(clean))),
             read_key_file("\xef\xbb\xbf"
                           "0123456789abcdef\r\n0123456789abcdef \r\n")};
  open();
  transfer(8);
}

TEST_P(Secrets, EveryByteOfABinaryKeyCounts) {
  std::string binary(32, '\n');
  binary.front() = '\x80';
  secrets = {Secret(std::as_bytes(std::span(binary))), read_key_file(binary)};
  open();
  transfer(8);
}

INSTANTIATE_TEST_SUITE_P(, Secrets, every_variant(), name_of);

TEST(SecretLinks, ThoseThatCannotCarryOneAreRefused) {
  const auto error_on = [](const char* link) {
    return error_from([&] {
      Context context({.link = link, .secret = Secret(pattern(32, 1))});
      const Worker worker(context, 0);
    });
  };
  EXPECT_EQ(error_on("udp:127.0.0.1,mtu=1039"), "a secret needs an MTU of 1040 or more");
  EXPECT_EQ(error_on("udp:127.0.0.1,mtu=1040"), "no error");
  EXPECT_TRUE(error_on("udp:0.0.0.0").contains("one of this host's addresses"));
}

TEST(KeyFile, ABadOneIsRefusedWithoutBeingShown) {
  const std::string too_short = error_from([] { read_key_file("hunter2\n"); });
  EXPECT_TRUE(too_short.contains("has 7 bytes, and needs 32 or more")) << too_short;
  EXPECT_FALSE(too_short.contains("hunter2"));
  EXPECT_EQ(error_from([] { Secret::from_file("/dev/zero"); }),
            "the key file '/dev/zero' has more than 65536 bytes");
  EXPECT_EQ(error_from([] { Secret::from_file("/"); }),
            "cannot read the key file '/': Is a directory");
}

}  // namespace
}  // namespace tern::test
