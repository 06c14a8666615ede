/* The callbacks that describe a program's own data. The C and C++ APIs share them. */
#pragma once

#include <stdbool.h> /* NOLINT(modernize-deprecated-headers) */
#include <stddef.h>
#include <stdint.h>

/* Turns an object into bytes and back. The calls run on whichever thread has the engine, one at a
 * time, and must not call the worker. One that returns false fails the operation. */
struct tern_packer { /* NOLINT(readability-identifier-naming) */
  /* Sets the packed size, or for a receive the room, and the state that the other calls get. */
  bool (*start)(void* object, bool receiving, uint64_t* size, void** state);
  /* Offsets rise, and each byte is asked for once. May be null if the object is only received. */
  bool (*pack)(void* state, uint64_t offset, void* bytes, size_t size);
  /* Pieces come in any order. May be null if the object is only sent. */
  bool (*unpack)(void* state, uint64_t offset, const void* bytes, size_t size);
  /* Called exactly once if start succeeded, before the operation completes. */
  void (*finish)(void* state);
};

/* Copies to and from memory that the CPU cannot touch. It runs as a packer does. */
struct tern_copier { /* NOLINT(readability-identifier-naming) */
  bool (*to_host)(void* context, void* host, const void* device, size_t size);
  bool (*from_host)(void* context, void* device, const void* host, size_t size);
  void* context;
};
