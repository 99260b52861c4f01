#pragma once

// Bulk copies and mbarriers, as the PTX manual has them.
using Mbarrier = unsigned long long;

#define SHARED(pointer) "r"(unsigned(__cvta_generic_to_shared(pointer)))
#define INIT(mbarrier, count) asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::SHARED(mbarrier), "r"(count) : "memory")
#define INVALIDATE(mbarrier) asm volatile("mbarrier.inval.shared.b64 [%0];" ::SHARED(mbarrier) : "memory")
#define ARRIVE(mbarrier, count) asm volatile("mbarrier.arrive.release.cta.shared.b64 _, [%0], %1;" ::SHARED(mbarrier), "r"(count) : "memory")
#define ARRIVE_AND_EXPECT(mbarrier, bytes) \
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::SHARED(mbarrier), "r"(bytes) : "memory")
#define WAIT(mbarrier, parity)                                                                        \
  for (int done = 0; !done;)                                                                          \
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }" \
               : "=r"(done) : SHARED(mbarrier), "r"(parity) : "memory")
#define LOAD(to, from, bytes, mbarrier)                                                               \
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" \
               ::SHARED(to), "l"(from), "r"(bytes), SHARED(mbarrier) : "memory")
#define STORE(to, from, bytes) \
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(to), SHARED(from), "r"(bytes) : "memory")
#define ADD(to, from, bytes) \
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], %2;" ::"l"(to), SHARED(from), "r"(bytes) : "memory")
#define COMMIT() asm volatile("cp.async.bulk.commit_group;" ::: "memory")
#define WAIT_FOR_READS(pending) asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory")
#define WAIT_FOR_WRITES(pending) asm volatile("cp.async.bulk.wait_group %0;" ::"n"(pending) : "memory")
#define PROXY_FENCE() asm volatile("fence.proxy.async.shared::cta;" ::: "memory")
