#include <set>

#include "proto/messaging/tiling.hpp"
#include "proto/transport/replay_window.hpp"
#include "proto/wire/cipher.hpp"
#include "support/pattern.hpp"
#include "support/property.hpp"

namespace tern::wire {
namespace {

using test::Buffer;
using test::from_hex;

template <class Array>
Array array_from_hex(std::string_view hex) {
  return mem::load<Array>(from_hex(hex).data());
}

struct GcmVector {
  std::string key, iv, associated, plain, sealed;
};

// Test cases 1 to 4 of McGrew and Viega, "The Galois/Counter Mode of Operation (GCM)".
std::vector<GcmVector> gcm_vectors() {
  const std::string zeros(32, '0');
  const std::string key = "feffe9928665731c6d6a8f9467308308";
  const std::string iv = "cafebabefacedbaddecaf888";
  const std::string plain =
      "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
      "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39";
  const std::string encrypted =
      "42831ec2217774244b7221b784d0d49ce3aa212f2c02a4e035c17e2329aca12e"
      "21d514b25466931c7d8f6a5aac84aa051ba30b396a0aac973d58e091";
  return {
      {zeros, zeros, "", "", "58e2fccefa7e3061367f1d57a4e7455a"},
      {zeros, zeros, "", zeros,
       "0388dace60b6a392f328c2b971b2fe78 ab6e47d42cec13bdf53a67b21257bddf"},
      {key, iv, "", plain + "1aafd255", encrypted + "473f5985 4d5c2af327cd64a62cf35abd2ba6fab4"},
      {key, iv, "feedfacedeadbeeffeedfacedeadbeefabaddad2", plain,
       encrypted + "5bc94fbc3221a5db94fae95ae7121a47"}};
}

TEST(Crypto, AesGcmMatchesThePublishedVectors) {
  Cipher::prepare();
  for (const GcmVector& vector : gcm_vectors()) {
    Cipher cipher;
    cipher.set_key(array_from_hex<FrameKey>(vector.key));
    const auto iv = array_from_hex<Cipher::Iv>(vector.iv);
    const Buffer associated = from_hex(vector.associated);
    const Buffer plain = from_hex(vector.plain);
    Buffer sealed(plain.size() + sizeof(AuthTag));
    cipher.encrypt(iv, associated, plain, sealed.data());
    EXPECT_EQ(sealed, from_hex(vector.sealed));
    Buffer opened(plain.size());
    EXPECT_TRUE(cipher.decrypt(iv, associated, sealed, opened.data()));
    EXPECT_EQ(opened, plain);
    sealed.back() ^= std::byte{1};
    EXPECT_FALSE(cipher.decrypt(iv, associated, sealed, opened.data()));
  }
}

// Test case 1 of RFC 5869.
TEST(Crypto, HkdfMatchesThePublishedVector) {
  Buffer derived(42);
  hkdf(from_hex("000102030405060708090a0b0c"), Buffer(22, std::byte{0x0b}),
       from_hex("f0f1f2f3f4f5f6f7f8f9"), derived);
  EXPECT_EQ(derived, from_hex("3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf"
                              "34007208d5b887185865"));
}

// The example in docs/protocol.md.
TEST(Crypto, KeysAreDerivedAsSpecified) {
  const RootKeys keys(from_hex("000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"));
  EXPECT_EQ(keys.frame_key(array_from_hex<Nonce>(std::string(32, 'a')),
                           array_from_hex<Nonce>(std::string(32, 'b')), 1),
            array_from_hex<FrameKey>("6fb4cbe07d2baaccc3b9bfb028953449"));
  EXPECT_EQ(keys.sign({from_hex("61"), from_hex("6263")}),
            array_from_hex<AuthTag>("9f0d2441dd4f3387f8191cef6a9cf906"));
}

TEST(ReplayWindow, TakesEachRecentIndexOnce) {
  test::check_property([](const std::vector<std::int16_t>& steps) {
    transport::ReplayWindow window;
    std::set<std::uint64_t> seen;
    std::uint64_t end = 0;
    std::uint64_t index = 0;
    for (const std::int16_t step : steps) {
      // Half are short, so that some repeat.
      const std::int64_t move = step % 2 == 0 ? step / 2 % 3 : step;
      index = static_cast<std::uint64_t>(std::max(static_cast<std::int64_t>(index) + move, 0L));
      const bool is_new = !seen.contains(index) && index + transport::ReplayWindow::kSize >= end;
      RC_ASSERT(window.is_new(index, end) == is_new);
      if (is_new) {
        window.add(index, end);
        seen.insert(index);
        RC_ASSERT(end == *seen.rbegin() + 1);
      }
    }
  });
}

TEST(Tiling, AcceptsOnlyPiecesThatCoverEachByteOnce) {
  const messaging::Tiling tiling(0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f);
  constexpr unsigned kPieces = 4;
  constexpr unsigned kSize = 2 * kPieces;
  constexpr unsigned kStarts = kSize - 1;
  for (unsigned choice = 0; choice < kStarts * kStarts * kStarts * kStarts; ++choice) {
    std::uint64_t loose_ends = 0;
    unsigned covered = 0;
    for (unsigned piece = 0, rest = choice; piece < kPieces; ++piece, rest /= kStarts) {
      tiling.add(loose_ends, rest % kStarts, (rest % kStarts) + 2);
      covered |= 3U << (rest % kStarts);
    }
    EXPECT_EQ(tiling.covers(loose_ends, kSize), covered == (1U << kSize) - 1) << choice;
  }
}

}  // namespace
}  // namespace tern::wire
