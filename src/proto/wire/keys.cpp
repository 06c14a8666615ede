#include "proto/wire/keys.hpp"

#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <openssl/params.h>
#include <sodium/crypto_verify_16.h>

#include <memory>
#include <string_view>

#include <tern/status.hpp>

namespace tern::wire {
namespace {

using Digest = std::array<std::byte, crypto_auth_hmacsha256_BYTES>;

const unsigned char* as_chars(const std::byte* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}

OSSL_PARAM octets(const char* name, mem::Bytes bytes) {
  return OSSL_PARAM_construct_octet_string(name, const_cast<std::byte*>(bytes.data()),
                                           bytes.size());
}

void start_hmac(crypto_auth_hmacsha256_state& state, mem::Bytes secret, std::string_view purpose) {
  Wiped<Digest> key{};
  hkdf(std::as_bytes(std::span(std::string_view("tern 1"))), secret,
       std::as_bytes(std::span(purpose)), key);
  crypto_auth_hmacsha256_init(&state, as_chars(key.data()), key.size());
}

// OpenSSL's HMAC allocates at every use, which an engine must not. Finishing wipes the state.
AuthTag finish_hmac(crypto_auth_hmacsha256_state state, std::initializer_list<mem::Bytes> parts) {
  for (const mem::Bytes part : parts) {
    crypto_auth_hmacsha256_update(&state, as_chars(part.data()), part.size());
  }
  Wiped<Digest> digest{};
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(digest.data()));
  return mem::load<AuthTag>(digest.data());
}

}  // namespace

bool tags_match(const AuthTag& tag, const std::byte* other) {
  return crypto_verify_16(as_chars(tag.data()), as_chars(other)) == 0;
}

void hkdf(mem::Bytes salt, mem::Bytes secret, mem::Bytes info, std::span<std::byte> out) {
  const std::unique_ptr<EVP_KDF, void (*)(EVP_KDF*)> kdf(
      EVP_KDF_fetch(nullptr, OSSL_KDF_NAME_HKDF, nullptr), EVP_KDF_free);
  const std::unique_ptr<EVP_KDF_CTX, void (*)(EVP_KDF_CTX*)> context(EVP_KDF_CTX_new(kdf.get()),
                                                                     EVP_KDF_CTX_free);
  const std::array parameters{
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, const_cast<char*>("SHA256"), 0),
      octets(OSSL_KDF_PARAM_SALT, salt), octets(OSSL_KDF_PARAM_KEY, secret),
      octets(OSSL_KDF_PARAM_INFO, info), OSSL_PARAM_construct_end()};
  if (!context || EVP_KDF_derive(context.get(), reinterpret_cast<unsigned char*>(out.data()),
                                 out.size(), parameters.data()) != 1) {
    throw Error(Status::system_error, "OpenSSL cannot derive keys with HKDF-SHA256");
  }
}

RootKeys::RootKeys(mem::Bytes secret) {
  start_hmac(signing_, secret, "signing");
  start_hmac(deriving_, secret, "frames");
}

AuthTag RootKeys::sign(std::initializer_list<mem::Bytes> parts) const {
  return finish_hmac(signing_, parts);
}

FrameKey RootKeys::frame_key(const Nonce& sender, const Nonce& receiver,
                             std::uint64_t epoch) const {
  return finish_hmac(deriving_, {sender, receiver, mem::bytes_of(epoch)});
}

}  // namespace tern::wire
