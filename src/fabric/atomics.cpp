// fi_atomic: one value at a time, with the operations that Tern has.
#include "fabric/atomics.hpp"

#include <cstring>
#include <optional>

#include "fabric/endpoint.hpp"

namespace tern::fabric {
namespace {

using Values = std::span<const fi_ioc>;

/// `form` is 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC.
std::optional<Atomic> translate(fi_datatype type, fi_op op, Word form) {
  using Op = Atomic::Op;
  if (type < FI_INT32 || type > FI_DOUBLE || (form == FI_COMPARE_ATOMIC) != (op == FI_CSWAP)) {
    return std::nullopt;
  }
  const auto as = [&](Op ours, bool possible) {
    const bool is_short = type == FI_INT32 || type == FI_UINT32 || type == FI_FLOAT;
    return possible
               ? std::optional(Atomic{ours, static_cast<std::uint8_t>(is_short ? 4 : 8), form != 0})
               : std::nullopt;
  };
  const bool is_integer = type <= FI_UINT64;
  switch (op) {
    case FI_SUM:
      return as(Op::add, is_integer);
    case FI_BAND:
      return as(Op::bit_and, is_integer);
    case FI_BOR:
      return as(Op::bit_or, is_integer);
    case FI_BXOR:
      return as(Op::bit_xor, is_integer);
    case FI_CSWAP:
      return as(Op::compare_swap, is_integer);
    case FI_ATOMIC_WRITE:
      return as(Op::swap, true);
    case FI_ATOMIC_READ:
      return as(Op::bit_or, form != 0);
    default:
      return std::nullopt;
  }
}

void* only_value(Values values) {
  require(values.size() == 1 && values[0].count == 1, FI_EMSGSIZE);
  require(values[0].addr != nullptr);
  return values[0].addr;
}

ssize_t start_atomic(Endpoint& self, Word form, const fi_msg_atomic& message, Values expected,
                     Values results, Word flags) {
  std::optional<Atomic> operation = translate(message.datatype, message.op, form);
  if (!operation) {
    return -FI_EOPNOTSUPP;
  }
  require(message.rma_iov_count == 1 && message.rma_iov->count == 1, FI_EMSGSIZE);
  require((flags & FI_REMOTE_CQ_DATA) == 0, FI_EBADFLAGS);
  if (message.op != FI_ATOMIC_READ) {
    std::memcpy(&operation->operand, only_value({message.msg_iov, message.iov_count}),
                operation->bytes);
  }
  if (form == FI_COMPARE_ATOMIC) {
    std::memcpy(&operation->expected, only_value(expected), operation->bytes);
  }
  return self.apply(*operation, form != 0 ? only_value(results) : nullptr, message.addr,
                    {message.rma_iov->addr, operation->bytes, message.rma_iov->key},
                    message.context, flags);
}

/// The arguments that every call without a message ends with.
struct Tail {
  fi_addr_t peer;
  Word offset;
  Word key;
  fi_datatype type;
  fi_op op;
  void* context = nullptr;
  Word more_flags = 0;
};

ssize_t start_lists(Endpoint& self, Word form, Values operands, Values expected, Values results,
                    const Tail& tail) {
  const fi_rma_ioc place{tail.offset, 1, tail.key};
  return start_atomic(self, form,
                      {operands.data(), nullptr, operands.size(), tail.peer, &place, 1, tail.type,
                       tail.op, tail.context, 0},
                      expected, results, self.transmit_flags() | tail.more_flags);
}

ssize_t start_values(Endpoint& self, Word form, Size count, const void* operand,
                     const void* expected, void* result, const Tail& tail) {
  const std::array<fi_ioc, 3> values{
      {{const_cast<void*>(operand), count}, {const_cast<void*>(expected), count}, {result, count}}};
  return start_lists(self, form, {values.data(), 1}, {&values[1], 1}, {&values[2], 1}, tail);
}

template <Word kForm>
int check_valid(fid_ep* /*endpoint*/, fi_datatype type, fi_op op, Size* count) {
  *count = 1;
  return translate(type, op, kForm) ? 0 : -FI_EOPNOTSUPP;
}

}  // namespace

int query_atomic(fid_domain* /*domain*/, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                 std::uint64_t flags) noexcept {
  const bool is_form = flags == 0 || flags == FI_FETCH_ATOMIC || flags == FI_COMPARE_ATOMIC;
  const std::optional<Atomic> operation = is_form ? translate(type, op, flags) : std::nullopt;
  if (operation && attributes != nullptr) {
    *attributes = {1, operation->bytes};
  }
  return operation ? 0 : -FI_EOPNOTSUPP;
}

ssize_t Endpoint::apply(const Atomic& operation, void* result, fi_addr_t to,
                        const fi_rma_iov& place, void* context, std::uint64_t flags) {
  // The operands are in `operation` already.
  const iovec room{result, operation.bytes};
  Transfer& transfer = begin(context, FI_ATOMIC | (operation.fetch ? FI_READ : FI_WRITE),
                             flags & ~FI_INJECT, {&room, 1});
  return transmit(transfer, to, [&](Peer peer, const Options& options) {
    return worker_->atomic({peer, Key{place.key}, place.addr}, operation, options);
  });
}

fi_ops_atomic atomic_table{
    sizeof atomic_table,
    call([](Endpoint& self, const void* operand, Size count, void*, auto... tail) {
      return start_values(self, 0, count, operand, nullptr, nullptr, {tail...});
    }),
    call([](Endpoint& self, const fi_ioc* operands, void**, Size count, auto... tail) {
      return start_lists(self, 0, {operands, count}, {}, {}, {tail...});
    }),
    call([](Endpoint& self, const fi_msg_atomic* message, Word flags) {
      return start_atomic(self, 0, *message, {}, {}, flags);
    }),
    call([](Endpoint& self, const void* operand, Size count, auto... tail) {
      return start_values(self, 0, count, operand, nullptr, nullptr, {tail..., nullptr, kInjected});
    }),
    call([](Endpoint& self, const void* operand, Size count, void*, void* result, void*,
            auto... tail) {
      return start_values(self, FI_FETCH_ATOMIC, count, operand, nullptr, result, {tail...});
    }),
    call([](Endpoint& self, const fi_ioc* operands, void**, Size count, fi_ioc* results, void**,
            Size result_count, auto... tail) {
      return start_lists(self, FI_FETCH_ATOMIC, {operands, count}, {}, {results, result_count},
                         {tail...});
    }),
    call([](Endpoint& self, const fi_msg_atomic* message, fi_ioc* results, void**, Size count,
            Word flags) {
      return start_atomic(self, FI_FETCH_ATOMIC, *message, {}, {results, count}, flags);
    }),
    call([](Endpoint& self, const void* operand, Size count, void*, const void* expected, void*,
            void* result, void*, auto... tail) {
      return start_values(self, FI_COMPARE_ATOMIC, count, operand, expected, result, {tail...});
    }),
    call([](Endpoint& self, const fi_ioc* operands, void**, Size count, const fi_ioc* expected,
            void**, Size expected_count, fi_ioc* results, void**, Size result_count, auto... tail) {
      return start_lists(self, FI_COMPARE_ATOMIC, {operands, count}, {expected, expected_count},
                         {results, result_count}, {tail...});
    }),
    call([](Endpoint& self, const fi_msg_atomic* message, const fi_ioc* expected, void**,
            Size expected_count, fi_ioc* results, void**, Size result_count, Word flags) {
      return start_atomic(self, FI_COMPARE_ATOMIC, *message, {expected, expected_count},
                          {results, result_count}, flags);
    }),
    check_valid<0>,
    check_valid<FI_FETCH_ATOMIC>,
    check_valid<FI_COMPARE_ATOMIC>};

}  // namespace tern::fabric
