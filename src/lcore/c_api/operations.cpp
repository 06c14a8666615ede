// The C calls of the data path.
#include <cstring>
#include <new>

#include "lcore/c_api/convert.hpp"
#include "mempool/bytes.hpp"

using namespace tern;
using namespace tern::c_api;

namespace {

std::span<const std::byte> bytes(const void* start, std::size_t size) {
  return {static_cast<const std::byte*>(start), size};
}

// libstdc++ lays a span out as its start and then its size.
template <class Operation, class InC>
tern_posted post(tern_worker* worker, const InC* burst, std::size_t count,
                 Posted (Worker::*method)(std::span<const Operation>) noexcept) {
  static_assert(sizeof(InC) == sizeof(Operation) &&
                offsetof(InC, user) == offsetof(Operation, user));
  const Posted posted =
      (worker->worker.*method)({reinterpret_cast<const Operation*>(burst), count});
  return {posted.count, to_c(posted.status)};
}

}  // namespace

void tern_request_init(tern_request* request) {
  new (request) Request;
}

tern_request* tern_new_request(tern_worker* worker) {
  return reinterpret_cast<tern_request*>(worker->worker.new_request());
}

tern_status tern_release_request(tern_worker* worker, tern_request* request) {
  return request != nullptr ? to_c(worker->worker.release(*from_c(request))) : TERN_INVALID_REQUEST;
}

const tern_completion* tern_request_result(const tern_request* request) {
  static const Request unused;
  return reinterpret_cast<const tern_completion*>(
      &(request != nullptr ? *from_c(request) : unused).result());
}

tern_status tern_cancel_unmatched(tern_worker* worker, tern_request* request) {
  return request != nullptr ? to_c(worker->worker.cancel_unmatched(*from_c(request)))
                            : TERN_INVALID_REQUEST;
}

tern_status tern_cancel(tern_worker* worker, tern_request* request) {
  return request != nullptr ? to_c(worker->worker.cancel(*from_c(request))) : TERN_INVALID_REQUEST;
}

bool tern_test(tern_worker* worker, const tern_request* request) {
  // No operation is pending, and its result says why.
  return request == nullptr || worker->worker.test(*from_c(request));
}

tern_status tern_wait_request(tern_worker* worker, tern_request* request, int64_t timeout_ns) {
  return request != nullptr
             ? to_c(worker->worker.wait(*from_c(request), std::chrono::nanoseconds(timeout_ns)))
             : TERN_INVALID_REQUEST;
}

tern_layout tern_bytes(const void* start, uint64_t size) {
  // The caller copies it on at once, 16 bytes at a time.
  tern_layout layout;
  auto* words = reinterpret_cast<std::byte*>(&layout);
  mem::store_pair(words, reinterpret_cast<std::uintptr_t>(start), size);
  std::memset(words + offsetof(tern_layout, block_bytes), 0,
              sizeof layout - offsetof(tern_layout, block_bytes));
  return layout;
}

tern_layout tern_vectors(const iovec* list, size_t count) {
  return std::bit_cast<tern_layout>(Layout::vectors({list, count}));
}

tern_layout tern_strided(const void* first, uint64_t blocks, uint64_t block_bytes, int64_t stride) {
  return std::bit_cast<tern_layout>(Layout::strided(first, blocks, block_bytes, stride));
}

tern_layout tern_mbufs(const rte_mbuf* first) {
  return std::bit_cast<tern_layout>(Layout::mbufs(first));
}

tern_layout tern_packed(const tern_packer* packer, void* object) {
  return std::bit_cast<tern_layout>(
      Layout{.base = object, .packer = packer, .shape = Layout::Shape::packed});
}

tern_posted tern_send_burst(tern_worker* worker, const tern_plain_send* burst, size_t count) {
  return post<Send>(worker, burst, count, &Worker::send);
}

tern_posted tern_inject_burst(tern_worker* worker, const tern_plain_send* burst, size_t count) {
  return post<Send>(worker, burst, count, &Worker::inject);
}

tern_posted tern_receive_burst(tern_worker* worker, const tern_plain_receive* burst, size_t count) {
  return post<Receive>(worker, burst, count, &Worker::receive);
}

tern_started tern_send(tern_worker* worker, tern_peer to, uint64_t tag, tern_layout data,
                       const tern_options* options) {
  return to_c(worker->worker.send(Peer{to}, tag, as_source(data), from_c(options)));
}

tern_started tern_receive(tern_worker* worker, tern_match match, tern_layout buffer,
                          const tern_options* options) {
  return to_c(worker->worker.receive(from_c(match), as_target(buffer), from_c(options)));
}

tern_started tern_probe(tern_worker* worker, tern_match match, const tern_options* options) {
  return to_c(worker->worker.probe(from_c(match), from_c(options)));
}

tern_started tern_claim(tern_worker* worker, tern_match match, const tern_options* options) {
  return to_c(worker->worker.claim(from_c(match), from_c(options)));
}

tern_started tern_receive_claimed(tern_worker* worker, uint64_t claim, tern_layout buffer,
                                  const tern_options* options) {
  return to_c(worker->worker.receive_claimed(Claim{claim}, as_target(buffer), from_c(options)));
}

tern_started tern_discard(tern_worker* worker, uint64_t claim, const tern_options* options) {
  return to_c(worker->worker.discard(Claim{claim}, from_c(options)));
}

tern_status tern_set_peer_context(tern_worker* worker, tern_peer peer, void* context) {
  return to_c(worker->worker.set_peer_context(Peer{peer}, context));
}

tern_started tern_send_active(tern_worker* worker, tern_peer to, uint32_t id, const void* header,
                              size_t header_size, tern_layout data, const tern_options* options) {
  return to_c(worker->worker.send_active(Peer{to}, id, bytes(header, header_size), as_source(data),
                                         from_c(options)));
}

tern_started tern_call(tern_worker* worker, tern_peer to, uint32_t id, const void* header,
                       size_t header_size, tern_layout data, tern_layout reply,
                       const tern_options* options) {
  return to_c(worker->worker.call(Peer{to}, id, bytes(header, header_size), as_source(data),
                                  as_target(reply), from_c(options)));
}

tern_started tern_reply(tern_worker* worker, tern_caller* caller, tern_layout data,
                        const tern_options* options) {
  Caller nobody;
  return to_c(worker->worker.reply(caller != nullptr ? *reinterpret_cast<Caller*>(caller) : nobody,
                                   as_source(data), from_c(options)));
}

uint64_t tern_keep(tern_worker* worker) {
  return worker->arrival != nullptr ? static_cast<uint64_t>(worker->worker.keep(*worker->arrival))
                                    : 0;
}

tern_status tern_release_loan(tern_worker* worker, uint64_t loan) {
  return to_c(worker->worker.release(Loan{loan}));
}

tern_started tern_stream_send(tern_worker* worker, tern_peer to, tern_layout data,
                              const tern_options* options) {
  return to_c(worker->worker.stream_send(Peer{to}, as_source(data), from_c(options)));
}

tern_started tern_stream_close(tern_worker* worker, tern_peer to, const tern_options* options) {
  return to_c(worker->worker.stream_close(Peer{to}, from_c(options)));
}

tern_started tern_stream_receive(tern_worker* worker, tern_peer from, tern_layout buffer,
                                 bool wait_for_all, uint32_t element_bytes,
                                 const tern_options* options) {
  return to_c(worker->worker.stream_receive(Peer{from}, as_target(buffer),
                                            {wait_for_all, element_bytes}, from_c(options)));
}

tern_started tern_stream_borrow(tern_worker* worker, tern_peer from, const tern_options* options) {
  return to_c(worker->worker.stream_borrow(Peer{from}, from_c(options)));
}

const void* tern_borrowed(const tern_completion* completion) {
  return std::bit_cast<Completion>(*completion).borrowed().data();
}

tern_status tern_deregister_region(tern_worker* worker, uint64_t key) {
  return to_c(worker->worker.deregister_region(Key{key}));
}

tern_started tern_put(tern_worker* worker, tern_remote to, tern_layout data,
                      const tern_options* options) {
  return to_c(worker->worker.put(from_c(to), as_source(data), from_c(options)));
}

tern_started tern_put_notify(tern_worker* worker, tern_remote to, tern_layout data,
                             uint32_t handler, uint64_t value, const tern_options* options) {
  return to_c(
      worker->worker.put_notify(from_c(to), as_source(data), {handler, value}, from_c(options)));
}

tern_started tern_get(tern_worker* worker, tern_remote from, tern_layout buffer,
                      const tern_options* options) {
  return to_c(worker->worker.get(from_c(from), as_target(buffer), from_c(options)));
}

tern_started tern_atomic(tern_worker* worker, tern_remote at, tern_atomic_spec atomic,
                         const tern_options* options) {
  return to_c(worker->worker.atomic(from_c(at), std::bit_cast<Atomic>(atomic), from_c(options)));
}

tern_started tern_flush(tern_worker* worker, tern_peer peer, const tern_options* options) {
  return to_c(worker->worker.flush(Peer{peer}, from_c(options)));
}

tern_status tern_fence(tern_worker* worker, tern_peer peer) {
  return to_c(worker->worker.fence(Peer{peer}));
}

tern_status tern_close_peer(tern_worker* worker, tern_peer peer, bool force, uint64_t user) {
  return to_c(worker->worker.close(Peer{peer}, force ? CloseMode::force : CloseMode::drain, user));
}

void tern_push(tern_worker* worker) {
  worker->worker.push();
}

size_t tern_poll(tern_worker* worker, tern_completion* out, size_t room) {
  return worker->worker.poll(from_c(out, room));
}

size_t tern_wait(tern_worker* worker, tern_completion* out, size_t room, int64_t timeout_ns) {
  return worker->worker.wait(from_c(out, room), std::chrono::nanoseconds(timeout_ns));
}

tern_status tern_arm(tern_worker* worker) {
  return to_c(worker->worker.arm());
}

void tern_wake(tern_worker* worker) {
  worker->worker.wake();
}
