#pragma once

#include <cstddef>
#include <cstdint>

#include <tern/request.hpp>

#include "mempool/handle_table.hpp"

namespace tern::lcore {

/// A worker's Requests. The engine knows one only by a handle, so its owner may drop it at any
/// time.
class Requests {
 public:
  Requests(std::size_t capacity, std::uint32_t seed) : links_(capacity, seed), pool_(capacity, 0) {}

  [[nodiscard]] Request* take_from_pool() { return pool_.full() ? nullptr : &pool_[pool_.add()]; }

  [[nodiscard]] bool is_usable(const Request& request) const {
    return !request.pending() && !is_released(request);
  }

  /// Makes the request pending, and returns its handle.
  std::uint64_t begin(Request& request) {
    request.id_ = links_.add();
    request.link_ = &links_[request.id_];
    *request.link_ = &request;
    return request.id_;
  }

  /// False if the request has been released.
  bool complete(std::uint64_t handle, const Completion& completion) {
    Request* request = links_[handle];
    if (request != nullptr) {
      request->link_ = nullptr;
      request->result_ = completion;
    }
    links_.remove(handle);
    return request != nullptr;
  }

  static void set_result(Request& request, const Completion& completion) {
    request.result_ = completion;
  }

  /// 0 unless it is pending on this worker.
  [[nodiscard]] std::uint64_t handle_of(const Request& request) const {
    return request.pending() && links_.find(request.id_) == request.link_ ? request.id_ : 0;
  }

  [[nodiscard]] Status release(Request& request) {
    if (is_released(request) || (request.pending() && handle_of(request) == 0)) {
      return Status::invalid_request;
    }
    request.detach();
    request.result_ = {.status = Status::invalid_request};
    if (pool_.owns(&request)) {
      pool_.remove(pool_.handle_of(&request));
    }
    return Status::ok;
  }

 private:
  [[nodiscard]] bool is_released(const Request& request) const {
    return pool_.owns(&request) && pool_.handle_of(&request) == 0;
  }

  mem::HandleTable<Request*> links_;
  mem::HandleTable<Request> pool_;
};

}  // namespace tern::lcore
